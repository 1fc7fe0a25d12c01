#include "findings/callers.h"

#include <algorithm>
#include <map>

namespace tallymem::findings {
namespace {

constexpr std::size_t max_callers = 10;
constexpr std::size_t max_frames = 3;

/// How many own frames all the stacks begin with, short of the last frame of any.
std::size_t common_depth(std::span<const Share> shares) {
  const std::vector<trace::SourceFrame>& first = shares.front().origin->own;
  std::size_t depth = first.size();
  for (const Share& share : shares) {
    const std::vector<trace::SourceFrame>& own = share.origin->own;
    const auto different = std::ranges::mismatch(first, own, {}, identity_of, identity_of).in1;
    depth = std::min({depth, static_cast<std::size_t>(different - first.begin()), own.size() - 1});
  }
  return depth;
}

}  // namespace

std::vector<Caller> split_by_caller(std::span<const Share> shares) {
  if (shares.size() < 2 || shares.front().origin->own.empty()) return {};
  const std::size_t depth = common_depth(shares);
  std::map<std::vector<FrameIdentity>, Caller> by_frames;
  for (const Share& share : shares) {
    const std::span outer = std::span(share.origin->own).subspan(depth);
    const std::span frames = outer.first(std::min(outer.size(), max_frames));
    std::vector<FrameIdentity> key(frames.size());
    std::ranges::transform(frames, key.begin(), identity_of);
    Caller& caller = by_frames[key];
    caller.amount += share.amount;
    caller.frames.assign(frames.begin(), frames.end());
  }
  if (by_frames.size() < 2) return {};

  std::vector<Caller> callers;
  callers.reserve(by_frames.size());
  for (auto& [key, caller] : by_frames) callers.push_back(std::move(caller));
  std::ranges::stable_sort(callers, std::greater{}, [](const Caller& caller) { return caller.amount.bytes; });
  callers.resize(std::min(callers.size(), max_callers));
  return callers;
}

}  // namespace tallymem::findings
