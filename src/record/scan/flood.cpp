#include "record/scan/flood.h"

#include "record/scan/driver_heap.h"

namespace tallymem::record::scan {
namespace {

using trace::Reach;

/// With more tasks than this the newest come first, which keeps their number near it.
constexpr std::size_t most_in_order = 1 << 14;

constexpr std::uint64_t slice_bytes = 4096;

void fetch(const void* address) { __builtin_prefetch(address); }
void fetch(std::uint64_t address) { fetch(reinterpret_cast<const void*>(address)); }

}  // namespace

void Flood::push(const Task& task) {
  if (last_task_ - first_task_ == capacity_) [[unlikely]] {
    const std::size_t capacity = std::max<std::size_t>(2 * capacity_, 1024);
    Task* tasks = zeros<Task>(capacity);
    for (std::size_t at = first_task_; at != last_task_; ++at)
      tasks[at & (capacity - 1)] = tasks_[at & (capacity_ - 1)];
    if (tasks_ != nullptr) sys(SYS_munmap, tasks_, capacity_ * sizeof(Task));
    tasks_ = tasks;
    capacity_ = capacity;
  }
  tasks_[last_task_++ & (capacity_ - 1)] = task;
}

void Flood::take(const Node& node, PathId path, Reach reach) {
  graph_.take(node);
  ++taken_;
  if (verdicts_.is_wanted(node)) [[unlikely]] {
    verdicts_.add_reached(node, reach, path);
  }
  const Span span{node.start, node.extent != nullptr ? node.extent->content_end : 0};
  if (span.end != span.start) push({span, path, driver_heap::is_followed() && driver_heap::has_block(node.start)});
}

inline void Flood::follow_oldest() {
  const auto& [pointer, path, is_drivers] = candidates_[first_candidate_++ % most_candidates];
  const bool is_at_edge = graph_.follow(pointer, is_drivers, [&](const Node& node) {
    Reach reach = reach_;
    if (paths_.is_at_source(path)) {
      const Source& source = paths_.source_of(path);
      // A variable that has been overwritten leaves such copies behind, and the program has no use of them.
      if (source.is_stale && node.extent != nullptr && node.extent->is_overwritten) return;
      if (reach == Reach::held && source.anchor >= trace::Anchor::frame) reach = Reach::on_stack;
    }
    take(node, paths_.extend(path, pointer, node), reach);
  });
  if (is_at_edge && reach_ == Reach::held) edges_.add(pointer.address);
}

inline void Flood::offer(const Candidate& candidate) {
  if (last_candidate_ - first_candidate_ == most_candidates) follow_oldest();
  const std::uint64_t address = candidate.pointer.address;
  if (const Heap::Stretch* stretch = graph_.heap().stretch_of(address)) {
    fetch(&graph_.heap().group(Heap::place_of(*stretch, address)));
    fetch(address - 8);
  }
  candidates_[last_candidate_++ % most_candidates] = candidate;
}

inline void Flood::read(Task task) {
  Span& span = task.span;
  if (span.end == 0) span.end = span.start + Heap::size_of(span.start) - 8;
  if (span.end - span.start > Graph::large_bytes) [[unlikely]] {
    const Span written = graph_.memory().first_written(span);
    const std::uint64_t end = std::min(written.end, (written.start + slice_bytes) & ~(slice_bytes - 1));
    if (end < span.end) push({{end, span.end}, task.path, task.is_drivers});
    span = {written.start, end};
    if (reads_unaligned_) span.end = std::min(written.end, end + 7);
  }
  const auto visit = [&](const Pointer& pointer) { offer({pointer, task.path, task.is_drivers}); };
  graph_.read(span, visit);
  if (reads_unaligned_) [[unlikely]] {
    graph_.read_unaligned(span, visit);
  }
}

void Flood::work_down_to(std::size_t tasks) {
  constexpr std::size_t ahead = 8;
  for (std::size_t count = 0;
       (count = last_task_ - first_task_) > tasks || (tasks == 0 && first_candidate_ != last_candidate_);) {
    if (count == 0) {
      follow_oldest();
    } else if (count > most_in_order) {
      read(tasks_[--last_task_ & (capacity_ - 1)]);
    } else {
      if (count > ahead) fetch(tasks_[(first_task_ + ahead) & (capacity_ - 1)].span.start - 8);
      read(tasks_[first_task_++ & (capacity_ - 1)]);
    }
  }
}

void Flood::add(Span span, PathId path) {
  const bool is_drivers = paths_.source_of(path).is_drivers;
  for (std::uint64_t end = 0; span.start < span.end; span.start = end) {
    end = std::min(span.end, (span.start + slice_bytes) & ~(slice_bytes - 1));
    graph_.read({span.start, end}, [&](const Pointer& pointer) { offer({pointer, path, is_drivers}); });
    work_down_to(most_in_order);
  }
}

void Flood::add_unaligned(Span span, PathId path) {
  reads_unaligned_ = true;
  const bool is_drivers = paths_.source_of(path).is_drivers;
  graph_.read_unaligned(span, [&](const Pointer& pointer) { offer({pointer, path, is_drivers}); });
}

void Flood::add_edges(PathId path) {
  for (drain(); edges_.size() != 0; drain()) offer({{.address = edges_.pop(), .is_at_edge = true}, path});
}

void Flood::drain() { work_down_to(0); }

}  // namespace tallymem::record::scan
