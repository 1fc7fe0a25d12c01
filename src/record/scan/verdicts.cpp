#include "record/scan/verdicts.h"

#include "record/core/allowance.h"
#include "record/core/image.h"
#include "record/host/sampler.h"
#include "record/library/objects.h"
#include "record/python/backend.h"
#include "record/scan/bare_file.h"
#include "record/scan/root_file.h"

namespace tallymem::record::scan {
namespace {

using trace::Reach;

/// So many of the paths that lead to the most get a name, and as many again that are spread over the rest.
constexpr std::size_t most_named = 256;

}  // namespace

Verdicts::Verdicts(Graph& graph, const Paths& paths)
    : graph_(graph), paths_(paths), is_exact_(image.header->host.mode == trace::HostMode::exact) {
  library::objects::for_each_pointer(this, [](void* verdicts, trace::ObjectKey object, std::uint64_t handle) {
    auto& self = *static_cast<Verdicts*>(verdicts);
    self.graph_.follow({handle % trace::address_space_bytes}, true, [&](const Node& node) {
      if (node.start > handle || (node.extent != nullptr && node.extent->layer != trace::Layer::heap)) return;
      self.handles_.add({node.start, object});
      self.handle_filter_[node.start / 16 % self.handle_filter_.size()] = true;
    });
  });
  std::ranges::sort(handles_, {}, &Handle::block);
}

void Verdicts::write_at_most(std::uint64_t count) {
  if (is_exact_) weight_ = static_cast<std::uint32_t>(std::bit_ceil(graph_.heap().count_pending() / count + 1));
}

void Verdicts::add(const Node& node, trace::Verdict verdict) {
  verdict.weight = 1;
  for (const Handle& handle : std::ranges::equal_range(handles_, node.start, {}, &Handle::block)) {
    trace::Verdict& added = verdicts_.add(verdict);
    added.key = static_cast<std::uint64_t>(handle.object);
    added.is_object = 1;
  }
  verdict.key = node.start;
  verdict.layer = node.extent != nullptr ? node.extent->layer : trace::Layer::heap;
  if (is_exact_ && node.extent == nullptr && Graph::size_of(node) < host::large_bytes) {
    if (!is_among_written(node.start)) return;
    verdict.weight = weight_;
  } else if (node.extent == nullptr && !host::chosen::has(node.start)) {
    return;
  }
  verdicts_.add(verdict);
}

void Verdicts::add_reached(const Node& node, Reach reach, PathId path) {
  const auto bytes = static_cast<std::uint32_t>(std::min<std::uint64_t>(Graph::size_of(node), UINT32_MAX));
  add(node, {.first = path, .first_bytes = bytes, .reach = reach});
}

void Verdicts::add_lost(const Node& node, Reach reach, const Node& first) {
  const auto bytes = static_cast<std::uint32_t>(std::min<std::uint64_t>(Graph::size_of(first), UINT32_MAX));
  const bool may_be_on_device = node.extent != nullptr && node.extent->may_be_on_device;
  add(node, {.first = first.start, .first_bytes = bytes, .reach = may_be_on_device ? Reach::on_device : reach});
}

void Verdicts::note_leads_on(const Node& first) {
  if (verdicts_.size() != 0 && verdicts_.back().key == first.start) verdicts_.back().leads_on = 1;
}

void Verdicts::name_roots() {
  const auto is_reached = [](const trace::Verdict& verdict) { return verdict.reach <= Reach::ended; };
  auto* weights = zeros<std::uint64_t>(paths_.size());
  for (const trace::Verdict& verdict : verdicts_) {
    if (is_reached(verdict))
      weights[verdict.first] +=
          std::uint64_t{verdict.weight} * std::max(verdict.first_bytes, is_exact_ ? 0 : host::sample_bytes);
  }
  List<PathId> used;
  // A script's memory is held by its interpreter's tables, which tells nothing.
  for (PathId id = 0; id < paths_.size() && !python::is_present; ++id) {
    if (weights[id] != 0) used.add(id);
  }
  std::ranges::sort(used, std::greater{}, [&](PathId id) { return std::pair(weights[id], ~id); });
  auto* roots = zeros<trace::KeeperId>(paths_.size());
  RootFile file;
  for (std::size_t rank = 0; rank < used.size(); rank += rank < most_named ? 1 : used.size() / most_named)
    roots[used[rank]] = file.add(paths_, used[rank]);
  const bool has_names = file.write();
  for (trace::Verdict& verdict : verdicts_) {
    if (!is_reached(verdict)) continue;
    if (has_names) verdict.root = roots[verdict.first];
    verdict.first = verdict.first_bytes = 0;
  }
}

bool Verdicts::write(const trace::Scan& scan) {
  name_roots();
  return write_scan(verdicts_, scan);
}

bool write_scan(std::span<trace::Verdict> verdicts, trace::Scan scan) {
  for (trace::Verdict& verdict : verdicts) {
    verdict.head.time = scan.head.time;
    trace::seal(verdict);
  }
  trace::seal(scan);
  const std::uint64_t room = trace::in_pages(verdicts.size_bytes() + sizeof scan);
  if (!allowance().take(room, trace::Allowance::Use::events)) return false;
  // Under another name until it is whole.
  const Path draft = image_path(trace::scan_prefix) << "unfinished";
  const Path whole = image_path(trace::scan_prefix) << image.header->scan_files;
  const BareFile file(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
  if (file.write(std::as_bytes(verdicts)) && file.write(std::as_bytes(std::span(&scan, 1))) &&
      sys(SYS_rename, draft.c_str(), whole.c_str()) == 0)
    return ++image.header->scan_files != 0;
  sys(SYS_unlink, draft.c_str());
  allowance().give_back(room);
  return false;
}

}  // namespace tallymem::record::scan
