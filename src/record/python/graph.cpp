#include "record/python/graph.h"

#include <utility>

namespace tallymem::record::python {
namespace {

constexpr int count_bits = 16;
constexpr std::uint64_t reached = (1 << count_bits) - 1;
constexpr std::size_t first_capacity = 1 << 13;

}  // namespace

Graph::~Graph() {
  nodes.give_back();
  if (slots_ != nullptr) sys(SYS_munmap, slots_, capacity_ * sizeof *slots_);
}

std::uint64_t* Graph::slot_of(std::uintptr_t address) const {
  // Neighbours in memory, which are often visited together, share a line of the processor's cache.
  std::size_t index = mix(0, address >> 9) + (address >> 6 & 7);
  while (slots_[index &= capacity_ - 1] != 0 && slots_[index] >> count_bits != address) ++index;
  return slots_ + index;
}

std::uint64_t* Graph::insert(const void* address) {
  if (size_ >= max_objects_) is_full_ = true;
  if (!is_full_ && 2 * size_ >= capacity_) {
    const std::size_t capacity = std::max(2 * capacity_, first_capacity);
    auto* slots = map_array<std::uint64_t>(capacity);
    is_full_ = slots == nullptr;
    if (is_full_) return nullptr;
    const std::span old(std::exchange(slots_, slots), std::exchange(capacity_, capacity));
    for (const std::uint64_t slot : old) {
      if (slot != 0) *slot_of(slot >> count_bits) = slot;
    }
    if (!old.empty()) sys(SYS_munmap, old.data(), old.size_bytes());
  }
  if (is_full_) return nullptr;
  std::uint64_t* slot = slot_of(address_of(address));
  if (*slot == 0) ++size_;
  *slot |= address_of(address) << count_bits;
  return slot;
}

bool Graph::reach(const void* address) {
  std::uint64_t* slot = insert(address);
  return slot != nullptr && (std::exchange(*slot, *slot | reached) & reached) != reached;
}

bool Graph::has_reached(const void* address) const { return references_to(address) == reached; }

void Graph::count_reference(const void* address) {
  if (std::uint64_t* slot = insert(address); slot != nullptr && (*slot & reached) < reached - 1) ++*slot;
}

std::size_t Graph::references_to(const void* address) const {
  return slots_ == nullptr ? 0 : *slot_of(address_of(address)) & reached;
}

}  // namespace tallymem::record::python
