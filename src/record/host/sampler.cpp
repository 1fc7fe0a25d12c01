#include "record/host/sampler.h"

#include <atomic>
#include <bit>

#include "record/core/text.h"

namespace tallymem::record::host {

constinit thread_local Sampler sampler{};

namespace {

constexpr std::uint64_t step = 0x9e3779b97f4a7c15;
std::atomic<std::uint64_t> next_seed;

std::uint64_t scrambled(std::uint64_t number) { return mix(mix(mix(0, number), 1), 2); }

/// Exponentially distributed. In integers, since the recorder has no libm and must raise no floating-point exception.
std::int64_t draw_distance() {
  constexpr int bits = 20;
  constexpr auto bytes_per_halving = static_cast<std::uint64_t>(sample_bytes * 0.6931471805599453);
  const std::uint64_t uniform = scrambled(sampler.random += step) | 1;
  const int zeros = std::countl_zero(uniform);
  // Each squaring of a number from 1 to 2 gives one more bit of its logarithm.
  std::uint64_t number = uniform << zeros >> 33;
  std::uint64_t fraction = 0;
  for (int bit = 0; bit < bits; ++bit) {
    number = number * number >> 30;
    fraction = fraction << 1 | number >> 31;
    number >>= number >> 31;
  }
  return static_cast<std::int64_t>(((static_cast<std::uint64_t>(zeros + 1) << bits) - fraction) * bytes_per_halving >>
                                   bits);
}

}  // namespace

bool is_chosen(std::size_t bytes) {
  if (bytes >= large_bytes) return true;
  if (sampler.random == 0) {
    sampler.random = scrambled(next_seed++) | 1;
    sampler.left = draw_distance();
    if (!may_be_chosen(bytes)) return false;
  }
  sampler.left = draw_distance();
  return true;
}

void seed_sampling(std::uint64_t seed) { next_seed = scrambled(seed); }

}  // namespace tallymem::record::host
