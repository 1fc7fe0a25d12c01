// Whether a shared file gives the findings that its trace does.
#pragma once

#include <algorithm>
#include <span>
#include <sstream>
#include <string>
#include <vector>

#include "findings/finding.h"
#include "share/disguise.h"

namespace tallymem::share {

class Likeness {
 public:
  explicit Likeness(const Inventory& inventory) : inventory_(inventory) {}

  /// Takes each pair that is the same, apart from its names, out of the two lists.
  void drop_pairs(std::vector<findings::Finding>& real, std::vector<findings::Finding>& shown) const {
    std::erase_if(real, [&](const findings::Finding& finding) {
      const auto twin = std::ranges::find_if(shown, [&](const auto& other) { return is_same(finding, other); });
      if (twin == shown.end()) return false;
      shown.erase(twin);
      return true;
    });
  }

 private:
  static auto figures_of(const findings::Finding& finding) {
    const findings::Pace pace = finding.pace.value_or(findings::Pace{});
    return std::tuple(finding.kind, finding.severity, finding.space, finding.amount.bytes, finding.amount.count,
                      finding.processes, finding.blame, finding.cause, finding.odd_rank, finding.origin.own.size(),
                      finding.origin.own.empty() ? 0 : finding.origin.own.front().line, finding.evidence.size(),
                      pace.steps, pace.bytes_per_step, pace.runs_out_at);
  }

  static std::vector<std::string> words_of(const std::string& sentence) {
    std::vector<std::string> words;
    std::istringstream text(sentence);
    for (std::string word; text >> word;) words.push_back(word == "an" ? "a" : word == "(an" ? "(a" : word);
    return words;
  }

  /// A long name is cut in the middle, which may cut its stand-in.
  [[nodiscard]] bool has_stand_in(const std::string& word) const {
    return word.find("...") != std::string::npos || std::ranges::any_of(inventory_.replaced, [&](const auto& kind) {
             return word.find(kind.first + "_") != std::string::npos;
           });
  }

  /// A word with a stand-in in it fits any one or more.
  [[nodiscard]] bool reads_alike(const std::string& real, const std::string& shown) const {
    const std::vector<std::string> words = words_of(real);
    // By the number of real words, whether the shown ones so far can have been those.
    std::vector<bool> fits(words.size() + 1);
    fits[0] = true;
    for (const std::string& word : words_of(shown)) {
      const bool is_free = has_stand_in(word);
      std::vector<bool> next(fits.size());
      for (std::size_t at = 0; at < words.size(); ++at)
        next[at + 1] = is_free ? fits[at] || next[at] : fits[at] && words[at] == word;
      fits = std::move(next);
    }
    return fits.back();
  }

  [[nodiscard]] bool is_same(const findings::Finding& real, const findings::Finding& shown) const {
    const auto alike = [this](const std::string& a, const std::string& b) { return reads_alike(a, b); };
    return figures_of(real) == figures_of(shown) && alike(real.owner, shown.owner) &&
           alike(real.summary, shown.summary) && alike(real.remedy, shown.remedy) &&
           std::ranges::equal(real.evidence, shown.evidence, alike);
  }

  const Inventory& inventory_;
};

}  // namespace tallymem::share
