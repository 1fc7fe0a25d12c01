#include "record/scan/ranges.h"

#include <utility>

#include "record/core/text.h"

namespace tallymem::record::scan {

std::uint64_t Ranges::priority(Link link) { return mix(mix(0, at(link).range.start), 0); }

bool Ranges::add(const Range& range) {
  if (first_free_ == 0) {
    if (!nodes_.push_back({})) return false;
    first_free_ = static_cast<Link>(nodes_.size());
  }
  const Link added = std::exchange(first_free_, at(first_free_).children[0]);
  at(added) = {part_of(range, range.start, range.start)};
  std::atomic_ref(at(added).range.bytes).store(range.bytes, std::memory_order_release);

  Link* place = &root_;
  for (const std::uint64_t own = priority(added); *place != 0 && priority(*place) > own;)
    place = &towards(*place, range.start);
  // What hung there is split into its two children.
  Link* ends[2] = {&at(added).children[0], &at(added).children[1]};
  for (Link rest = std::exchange(*place, added); rest != 0;) {
    Link*& end = ends[static_cast<int>(at(rest).range.start > range.start)];
    *end = rest;
    end = &towards(rest, range.start);
    rest = std::exchange(*end, 0);
  }
  return true;
}

Range* Ranges::overlapping(std::uint64_t start, std::uint64_t bytes) {
  Range* last = nullptr;
  for (Link link = bytes != 0 ? root_ : 0; link != 0; link = towards(link, start + bytes)) {
    if (at(link).range.start < start + bytes) last = &at(link).range;
  }
  return last != nullptr && last->end() > start ? last : nullptr;
}

void Ranges::erase(std::uint64_t start) {
  Link* place = &root_;
  while (*place != 0 && at(*place).range.start != start) place = &towards(*place, start);
  const Link gone = *place;
  if (gone == 0) return;
  auto [before, after] = at(gone).children;
  while (before != 0 && after != 0) {
    const bool is_before = priority(before) > priority(after);
    Link& top = is_before ? before : after;
    *place = top;
    place = &at(top).children[static_cast<int>(is_before)];
    top = *place;
  }
  *place = before | after;
  at(gone).range.bytes = 0;
  at(gone).children[0] = std::exchange(first_free_, gone);
}

}  // namespace tallymem::record::scan
