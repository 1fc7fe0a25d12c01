#include "findings/siblings.h"

#include <algorithm>

namespace tallymem::findings {
namespace {

using trace::SourceFrame;

/// Of libstdc++'s vector and deque, and of libc++'s vector.
constexpr std::string_view makers_of_room[] = {"_M_realloc_insert", "_M_realloc_append", "_M_push_back_aux",
                                               "_M_push_front_aux", "_back_slow_path"};

bool makes_room(const SourceFrame& frame) {
  return std::ranges::any_of(makers_of_room, [&](auto name) { return frame.function.find(name) != std::string::npos; });
}

bool is_same_line(const SourceFrame& one, const SourceFrame& other) {
  return one.line != 0 && one.line == other.line && one.file == other.file;
}

/// `adder` is the container's function that had to make room.
bool is_sibling(const LeftOver& left, const SourceFrame& adder, const LeftOver& pile) {
  const ledger::Site& site = *left.site;
  return site.book == pile.site->book && site.kind == pile.site->kind && site.noun == pile.site->noun &&
         std::pair(left.amount.bytes, left.amount.count) < std::pair(pile.amount.bytes, pile.amount.count) &&
         (site.now.count == 0) == (pile.site->now.count == 0) &&
         std::ranges::equal(left.origin->own, pile.origin->own, is_same_line) &&
         std::ranges::count(pile.origin->stack, adder.function, &SourceFrame::function) != 0;
}

}  // namespace

void add_siblings(std::vector<LeftOver>& piles, std::span<const LeftOver> others) {
  std::vector<LeftOver> siblings;
  for (const LeftOver& left : others) {
    const ledger::Climb& climb = left.site->climb;
    // Sites with a queue, and what libraries take, have many other ways from one line.
    if (left.amount.count == 0 || climb.made != climb.top.height || left.site->queue != ledger::no_id ||
        left.origin->own.empty() || !left.origin->library.empty())
      continue;
    const std::vector<SourceFrame>& stack = left.origin->stack;
    const auto maker = std::ranges::find_if(stack, makes_room);
    if (stack.end() - maker < 2) continue;
    const auto pile = std::ranges::find_if(piles, [&](const LeftOver& any) { return is_sibling(left, maker[1], any); });
    if (pile != piles.end()) pile->siblings.push_back(siblings.emplace_back(left).site);
  }
  std::ranges::move(siblings, std::back_inserter(piles));
}

}  // namespace tallymem::findings
