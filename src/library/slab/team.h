// The ranks of a transform, and how they all come to the same error.
#pragma once

#include <tallymem/fft_slab.h>

#include <array>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "library/failure.h"

namespace tallymem::library {

/// All ranks make each call together.
class Team {
 public:
  /// It releases the group, even if it throws.
  explicit Team(const tallymem_ranks* ranks);

  [[nodiscard]] int rank() const { return ranks_.rank; }
  [[nodiscard]] int count() const { return ranks_.count; }
  [[nodiscard]] bool takes_device_memory() const;

  /// Runs `step()`, which involves no other rank. If it throws on any, all throw the failure of the lowest of those.
  void attempt(const auto& step) const { settle(guarded(step), {}); }

  /// The same for the start of a call, where `step()` returns what this rank was asked: "make a plan for ...".
  /// All throw unless the words are the same.
  void begin(const auto& step) const {
    require_reachable();
    std::string asked;
    const int status = guarded([&] { asked = step(); });
    settle(status, asked);
  }

  [[nodiscard]] std::int64_t maximum(std::int64_t value) const;

  /// In words of 8 bytes, for each rank.
  struct Blocks {
    std::vector<int> counts, starts;
  };
  void all_to_all(const void* sent, const Blocks& to, void* received, const Blocks& from) const;

 private:
  void require_reachable() const;
  void settle(int status, const std::string& asked) const;
  [[noreturn]] void refuse_to_differ(const std::string& asked) const;
  void maximum(std::span<std::int64_t> values) const;

  struct Message {
    int status;
    std::array<char, 2048> words;
  };
  [[nodiscard]] Message hear(int from, int status, const char* words) const;

  tallymem_ranks ranks_;
  std::unique_ptr<void, void (*)(void*)> group_;
};

}  // namespace tallymem::library
