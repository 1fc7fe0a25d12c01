#pragma once

#include <algorithm>
#include <type_traits>
#include <utility>

#include "record/core/sys.h"

namespace tallymem::record {

/// A growing array that takes its memory from the kernel and has no destructor, so it serves until the process ends.
template <class T>
class Vector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  /// False when there is no memory for it.
  [[nodiscard]] bool insert(T* place, const T& item) {
    const std::size_t index = place - items_;
    if (size_ == capacity_ && !grow()) return false;
    std::copy_backward(items_ + index, end(), end() + 1);
    items_[index] = item;
    ++size_;
    return true;
  }
  [[nodiscard]] bool push_back(const T& item) { return insert(end(), item); }
  void erase(T* first, T* last) { size_ = std::copy(last, end(), first) - items_; }
  void clear() { size_ = 0; }
  void give_back() {
    if (items_ != nullptr) sys(SYS_munmap, items_, capacity_ * sizeof(T));
    *this = {};
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  T& operator[](std::size_t index) const { return items_[index]; }
  [[nodiscard]] T* begin() const { return items_; }
  [[nodiscard]] T* end() const { return items_ + size_; }

 private:
  bool grow() {
    const std::size_t capacity = std::max<std::size_t>(2 * capacity_, 128);
    T* items = map_array<T>(capacity);
    if (items == nullptr) return false;
    std::copy(begin(), end(), items);
    // In this order, since a scan may find the array as it is at any moment.
    if (T* old = std::exchange(items_, items)) sys(SYS_munmap, old, capacity_ * sizeof(T));
    capacity_ = capacity;
    return true;
  }

  T* items_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace tallymem::record
