#include "record/scan/paths.h"

namespace tallymem::record::scan {
namespace {

using trace::Anchor;

/// Half are kept for the first steps.
constexpr std::size_t most_paths = 1 << 17;

}  // namespace

PathId Paths::lengthen(PathId from, const Pointer& pointer) {
  const Path before = paths_[from];
  if (paths_.size() >= (before.length == 0 ? most_paths : most_paths / 2)) return from;
  const bool is_open = before.length < trace::RootPlace::max_steps;
  return add(
      {pointer.where, pointer.address, from, before.source, static_cast<std::uint8_t>(before.length + 1), is_open});
}

trace::RootPlace Paths::place_of(PathId id, std::uint64_t base) const {
  const Source& source = source_of(id);
  trace::RootPlace place{.step_count = static_cast<std::uint8_t>(paths_[id].length - 1), .anchor = source.anchor};
  for (; paths_[id].length > 1; id = paths_[id].before) {
    const Path& path = paths_[id];
    place.steps[path.length - 2] = static_cast<std::int32_t>(path.where - paths_[path.before].address);
  }
  const std::uint64_t where = paths_[id].where;
  if (source.anchor == Anchor::static_data || source.anchor == Anchor::thread_storage) {
    place.address = where - (source.anchor == Anchor::static_data ? base : source.origin);
    return place;
  }
  place.address = source.code - base;
  place.offset =
      source.anchor == Anchor::frame ? static_cast<std::int64_t>(where - source.origin) : source.register_number;
  place.stack_pointer = static_cast<std::int32_t>(source.stack_pointer - source.origin);
  // Where it is an ordinary register, its value would make each scan's entry another.
  if (Span{source.stack_pointer, source.origin}.has(source.frame_pointer))
    place.frame_pointer = static_cast<std::int32_t>(source.frame_pointer - source.origin);
  return place;
}

}  // namespace tallymem::record::scan
