#pragma once

#include <benchmark/benchmark.h>

/// Runs `body` under 20 more frames, as the calls of a real program are.
template <int Depth = 20, class Body>
[[gnu::noinline]] void run_deep(benchmark::State& state, const Body& body) {
  if constexpr (Depth == 0) {
    for ([[maybe_unused]] const auto iteration : state) {
      if (!body()) return state.SkipWithError("a CUDA call failed");
    }
  } else {
    run_deep<Depth - 1>(state, body);
    benchmark::ClobberMemory();  // so that the call is not made a jump
  }
}
