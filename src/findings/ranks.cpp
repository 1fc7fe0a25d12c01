#include "findings/ranks.h"

#include <algorithm>

#include "findings/by_size.h"
#include "findings/phrases.h"

namespace tallymem::findings {
namespace {

constexpr std::size_t ranks_in_words = 6;

std::map<int, Bytes> peaks_by_rank(std::span<const Footprint> processes) {
  std::map<int, Bytes> peaks;
  for (const Footprint& process : processes) {
    if (process.rank < 0 || process.devices.empty()) continue;
    peaks[process.rank] = std::max(peaks[process.rank], process.peaks[static_cast<std::size_t>(trace::Space::device)]);
  }
  return peaks;
}

std::string ranks_text(const std::vector<int>& ranks) {
  std::vector<std::string> words;
  for (const int rank : std::span(ranks).first(std::min(ranks.size(), ranks_in_words)))
    words.push_back(std::to_string(rank));
  if (ranks.size() > words.size()) words.push_back(fmt::format("{} more", ranks.size() - words.size()));
  return (ranks.size() == 1 ? "rank " : "ranks ") + listed(words);
}

}  // namespace

std::optional<OddRank> find_odd_rank(const std::map<int, Bytes>& by_rank) {
  if (by_rank.size() < 3) return std::nullopt;
  const auto highest = std::ranges::max_element(by_rank, {}, [](const auto& entry) { return entry.second; });
  OddRank odd{highest->first, highest->second, 0};
  for (const auto& [rank, bytes] : by_rank) odd.others = std::max(odd.others, rank != odd.rank ? bytes : 0);
  return odd.bytes > 0 && odd.bytes - odd.others >= odd.others / 2 + 1 ? std::optional(odd) : std::nullopt;
}

std::optional<OddRank> find_odd_peak(std::span<const Footprint> processes) {
  const std::optional<OddRank> odd = find_odd_rank(peaks_by_rank(processes));
  return odd && odd->bytes - odd->others >= least_remarkable ? odd : std::nullopt;
}

void compare_ranks(Finding& finding, const std::map<std::size_t, Bytes>& found, std::span<const Footprint> processes) {
  std::map<int, Bytes> by_rank;
  for (const auto& [process, bytes] : found) {
    if (const int rank = processes[process].rank; rank >= 0) by_rank[rank] = std::max(by_rank[rank], bytes);
  }
  std::vector<int> with;
  std::vector<int> without;
  for (const auto& [rank, peak] : peaks_by_rank(processes)) (by_rank.contains(rank) ? with : without).push_back(rank);
  std::string sentence;
  if (const std::optional<OddRank> odd = find_odd_rank(by_rank)) {
    finding.odd_rank = odd->rank;
    sentence = fmt::format("Rank {} differs: it has {}, and no other more than {}.", odd->rank, size_text(odd->bytes),
                           size_text(odd->others));
  }
  if (!with.empty() && !without.empty()) {
    const bool is_rare = with.size() <= without.size();
    const std::vector<int>& few = is_rare ? with : without;
    if (few.size() == 1 && !finding.odd_rank) finding.odd_rank = few.front();
    sentence += sentence.empty() ? "" : " ";
    sentence += fmt::format("Of {} ranks, {} {} {} this.", with.size() + without.size(), is_rare ? "only" : "all but",
                            ranks_text(few), is_rare && few.size() == 1 ? "has" : "have");
  }
  if (!sentence.empty())
    finding.evidence.insert(finding.evidence.begin() + (finding.evidence.empty() ? 0 : 1), sentence);
}

}  // namespace tallymem::findings
