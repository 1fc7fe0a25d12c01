#include "record/scan/losses.h"

#include <ranges>
#include <utility>

#include "record/route/module_index.h"
#include "record/scan/driver_heap.h"

namespace tallymem::record::scan {
namespace {

using trace::Reach;

/// Whether a block from `std::make_shared` has all the references to itself. It begins with a table of functions, a
/// strong count and a weak one that is too high by one. A reference is a pointer to the object and one to the block.
bool holds_itself(const Graph& graph, const Node& node) {
  const Span content = Graph::content_of(node);
  if (content.end < content.start + 32) return false;
  if (content.end - content.start > Graph::large_bytes && !graph.memory().is_readable(content.start, 16)) return false;
  const std::uint64_t counts = word_at(content.start + 8), strong = counts & UINT32_MAX, weak = counts >> 32;
  constexpr std::uint64_t most = 16;
  if (strong == 0 || strong > most || weak == 0 || weak > most || !find_module(word_at(content.start))) return false;
  std::uint64_t own = 0, to_object = 0;
  graph.for_each_part(content, [&](Span part) {
    graph.read(part, [&](const Pointer& pointer) {
      if (pointer.address == node.start && to_object + 8 == pointer.where) ++own;
      if (pointer.address != node.start && content.has(pointer.address)) to_object = pointer.where;
    });
  });
  return own == strong + weak - 1;
}

class Losses {
 public:
  Losses(Graph& graph, Verdicts& verdicts) : graph_(graph), verdicts_(verdicts) {}

  void judge() {
    // A mark says that another lost block points to it.
    for_each_fetched([&](const Node& node) {
      for_each_next(node, [&](const Node& next) {
        if (!graph_.is_marked(next)) graph_.flip_mark(next);
      });
    });
    for_each_fetched([&](const Node& node) {
      if (graph_.is_marked(node)) return;
      holds_itself(graph_, node) ? take_structure(node, Reach::in_cycle, Reach::in_cycle)
                                 : take_structure(node, Reach::lost, Reach::behind);
    });
    // The rest is in or behind cycles. Of searches that each skip what the earlier ones saw, the last begins in a cycle
    // that nothing leads to. So they are made once to find their beginnings, and again from the last to the first.
    List<Node> beginnings;
    graph_.for_each_pending([&](const Node& node) {
      if (!graph_.is_marked(node)) return;
      graph_.flip_mark(beginnings.add(node));
      search(node, [&](const Node& next) { return graph_.is_marked(next) && (graph_.flip_mark(next), true); });
    });
    for (const Node& node : std::views::reverse(beginnings)) {
      if (graph_.is_pending(node)) take_structure(node, Reach::in_cycle, Reach::in_cycle);
    }
  }

 private:
  /// Visits each pending node a little after it was come upon, by when its memory is at hand.
  template <class Visit>
  void for_each_fetched(Visit visit) {
    std::array<Node, 16> line{};
    std::size_t count = 0;
    const auto pass = [&](const Node& node) {
      const Node first = std::exchange(line[count++ % line.size()], node);
      if (first.start != 0 && graph_.is_pending(first)) visit(first);
    };
    graph_.for_each_pending([&](const Node& node) {
      fetch_block(node.start);
      pass(node);
    });
    for (std::size_t left = line.size(); left != 0; --left) pass({});
  }

  template <class Visit>
  void for_each_next(const Node& node, Visit visit) {
    const bool is_drivers = driver_heap::has_block(node.start);
    graph_.for_each_part(Graph::content_of(node), [&](Span part) {
      graph_.read(part, [&](const Pointer& pointer) {
        graph_.follow(pointer, is_drivers, [&](const Node& next) {
          if (next.start != node.start) visit(next);
        });
      });
    });
  }

  /// Goes on from each node for which `is_new` says so.
  template <class IsNew>
  void search(const Node& first, IsNew is_new) {
    for (waiting_.add(first); waiting_.size() != 0;) {
      for_each_next(waiting_.pop(), [&](const Node& next) {
        if (is_new(next)) waiting_.add(next);
      });
    }
  }

  void take_structure(const Node& first, Reach of_first, Reach of_others) {
    const auto take = [&](const Node& node, Reach reach) {
      graph_.take(node);
      if (verdicts_.is_wanted(node)) verdicts_.add_lost(node, reach, first);
    };
    take(first, of_first);
    search(first, [&](const Node& next) {
      verdicts_.note_leads_on(first);
      take(next, of_others);
      return true;
    });
  }

  Graph& graph_;
  Verdicts& verdicts_;
  List<Node> waiting_;
};

}  // namespace

void judge_losses(Graph& graph, Verdicts& verdicts) { Losses(graph, verdicts).judge(); }

}  // namespace tallymem::record::scan
