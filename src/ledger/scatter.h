#pragma once

#include <bit>
#include <chrono>
#include <cstdint>

namespace tallymem::ledger {

inline std::uint64_t new_salt() noexcept {
  return std::chrono::steady_clock::now().time_since_epoch().count() * std::uint64_t{0xd6e8feb86659fd93} | 1;
}

/// New in each process, so that no trace can be built whose keys all fall into one slot. Nothing may depend on the
/// order of a table that uses it.
inline const std::uint64_t hash_salt = new_salt();

/// Keys are mostly aligned addresses at regular distances, which one multiplication leaves in clusters.
struct Scatter {
  std::size_t operator()(std::uint64_t key) const {
    constexpr std::uint64_t odd = 0x9e3779b97f4a7c15;
    key = (key ^ hash_salt) * odd;
    return std::rotl((key ^ key >> 32) * odd, 32);
  }

  template <class Enum>
    requires std::is_enum_v<Enum>
  std::size_t operator()(Enum key) const {
    return (*this)(static_cast<std::uint64_t>(key));
  }

  std::size_t operator()(const std::pair<std::uint64_t, std::uint64_t>& key) const {
    return (*this)(key.first + key.second * hash_salt);
  }
};

}  // namespace tallymem::ledger
