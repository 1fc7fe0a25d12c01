#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace tallymem::record {

/// A string built without allocating. What does not fit is cut off.
template <std::size_t Capacity>
class Text {
 public:
  Text& operator<<(std::string_view more) {
    const std::size_t size = std::min(more.size(), Capacity - 1 - size_);
    std::memcpy(characters_ + size_, more.data(), size);
    characters_[size_ += size] = '\0';
    return *this;
  }

  Text& operator<<(std::uint64_t number) {
    char digits[20];
    return *this << std::string_view(digits, std::to_chars(digits, std::end(digits), number).ptr - digits);
  }

  void clear() { characters_[size_ = 0] = '\0'; }
  [[nodiscard]] const char* c_str() const { return characters_; }
  [[nodiscard]] std::string_view view() const { return {characters_, size_}; }

 private:
  std::size_t size_ = 0;
  char characters_[Capacity] = {};
};

constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 29;
}

/// To start a hash from several values. As `mix`'s first argument, a counter would cancel a nearby address's low bits.
template <class... Words>
constexpr std::uint64_t hash_of(Words... words) {
  std::uint64_t hash = 1;
  ((hash = mix(hash, static_cast<std::uint64_t>(words))), ...);
  return hash;
}

inline std::uint64_t hash_text(std::string_view text, std::uint64_t hash = 1) {
  for (const char character : text) hash = mix(hash, static_cast<unsigned char>(character));
  return hash;
}

}  // namespace tallymem::record
