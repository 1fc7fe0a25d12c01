// What a recorded holding stands for.
#pragma once

#include "ledger/state.h"

namespace tallymem::ledger {

/// A sampled block counts as many times as the odds against its being chosen, which makes every sum unbiased.
inline Amount weigh_block(Bytes bytes, const trace::HostSettings& settings) {
  if (settings.mode != trace::HostMode::sampled || bytes >= settings.large_bytes || bytes == 0 ||
      settings.sample_bytes == 0)
    return {bytes, 1};
  const double chance = -std::expm1(-static_cast<double>(bytes) / settings.sample_bytes);
  const double weighed = static_cast<double>(bytes) / chance;
  return {std::llround(weighed), std::llround(1 / chance),
          std::llround(std::min(weighed * weighed * (1 - chance), 1e13))};
}

inline Amount amount_of(const Holding& holding, const State& state) {
  const Role role = row_of(state.sites[holding.site].kind).role;
  if (holding.layer == trace::Layer::heap && role == Role::allocation)
    return weigh_block(holding.bytes, state.host.settings);
  return {role == Role::range ? 0 : holding.bytes, 1};
}

}  // namespace tallymem::ledger
