#include "record/scan/graph.h"

#include "record/core/image.h"
#include "record/host/chosen.h"
#include "record/python/backend.h"
#include "record/scan/driver_heap.h"
#include "record/scan/inventory.h"

namespace tallymem::record::scan {
namespace {

using trace::Layer;

/// Sizes that are known only roughly must not reach into the next.
void put_in_order(List<Extent>& extents) {
  std::ranges::sort(extents, {}, &Extent::start);
  for (std::size_t index = 1; index < extents.size(); ++index) {
    Extent& before = extents[index - 1];
    before.end = std::min(before.end, extents[index].start);
    before.content_end = std::min(before.content_end, before.end);
  }
}

}  // namespace

Graph::Graph(const MemoryMap& memory) : memory_(memory), has_numbers_(python::is_present) {
  heap_.walk();
  add_blocks();
  mappings::all().for_each([this](const Range& range) {
    if (range.is_judged) on_host_.add({{range.start, range.end()}, range.start, Layer::pages, true});
  });
  // Where the driver's copies of an address cannot be told from the program's, nothing can be said.
  devices::all().for_each([this](const Range& range) {
    const bool was_sent = range.was_copied || range.was_argument || range.unread_uses != devices::unread_uses;
    if (driver_heap::is_followed())
      on_devices_.add(
          {{range.start, range.end()}, range.start, Layer::address, true, false, was_sent, range.is_overwritten});
  });
  for (List<Extent>* extents : {&on_host_, &on_devices_}) {
    put_in_order(*extents);
    for (const Extent& extent : *extents) regions_.add(extent);
  }
  for (const Heap::Stretch& stretch : heap_.stretches()) regions_.add(stretch);
  regions_.find_bands();
}

/// Those that have a mapping of their own from glibc, and all the recorded ones of other allocators.
void Graph::add_blocks() {
  constexpr std::uint64_t is_mapped = 2;
  host::chosen::for_each([&](std::uint64_t block, host::chosen::Scale scale) {
    const auto [least, most] = host::chosen::sizes_of(scale);
    if (least == 0 || block >= trace::address_space_bytes || heap_.stretch_of(block) != nullptr) return;
    if (!Heap::is_glibcs()) {
      const std::uint64_t readable = memory_.readable_until(block);
      return static_cast<void>(
          on_host_.add({{block, block + most + 1}, std::min(block + least, readable), Layer::heap, true}));
    }
    if (!memory_.is_readable(block - 16, 16) || (word_at(block - 8) & is_mapped) == 0) return;
    const std::uint64_t end = block - 16 + Heap::size_of(block);
    if (end % trace::page_bytes == 0 && end >= block + least)
      on_host_.add({{block, end}, std::min(end, memory_.readable_until(block)), Layer::heap, true});
  });
}

std::array<Extent*, 3> Graph::extents_at(const Pointer& pointer, bool is_drivers) {
  const Span around{pointer.address >> dull_bits << dull_bits, ((pointer.address >> dull_bits) + 1) << dull_bits};
  std::array<Extent*, 3> found{};
  bool is_dull = true;
  for (const bool is_on_device : {false, true}) {
    const List<Extent>& extents = is_on_device ? on_devices_ : on_host_;
    Extent* extent = first_after(extents, pointer.address);
    const bool is_any = extent != extents.end(), is_within = is_any && extent->has(pointer.address);
    is_dull &= is_within ? !extent->is_pending && extent->start < around.start && extent->end >= around.end
                         : (!is_any || extent->start > around.end) &&
                               (extent == extents.begin() || extent[-1].end < around.start);
    // A stack is known by its top.
    if (extent != extents.begin() && extent[-1].end == pointer.address && extent[-1].layer == Layer::pages &&
        extent[-1].is_pending && !pointer.is_doubtful && !extent[-1].has(pointer.where))
      found[2] = extent - 1;
    if (!is_any || !extent->is_pending || (is_on_device && is_drivers)) continue;
    const bool is_just_before = extent->layer == Layer::heap && extent->start - pointer.address <= 8;
    const bool counts = pointer.is_doubtful ? pointer.address - extent->start < 16 : is_within || is_just_before;
    // A mapping is a root, but not for itself.
    if (counts && !extent->has(pointer.where)) found[static_cast<int>(is_on_device)] = extent;
  }
  if (is_dull) dull_[(pointer.address >> dull_bits) % std::size(dull_)] = pointer.address >> dull_bits;
  return found;
}

}  // namespace tallymem::record::scan
