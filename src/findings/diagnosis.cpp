#include "findings/diagnosis.h"

#include <algorithm>

#include "findings/growth.h"
#include "findings/leak.h"
#include "findings/unfreed.h"

namespace tallymem::findings {

void Diagnosis::examine(const Subject& subject, std::size_t process) {
  for (const auto rule : {find_leaks, find_growth, find_unfreed}) {
    for (Finding& finding : rule(subject)) {
      Finding& kept = merged_[{finding.kind, finding.space, finding.owner, finding.origin.identity()}];
      if (kept.processes.empty() || finding.amount.bytes > kept.amount.bytes) {
        finding.processes = std::move(kept.processes);
        kept = std::move(finding);
      }
      kept.processes.insert(process);
    }
  }
}

std::vector<Finding> Diagnosis::findings() const {
  std::vector<Finding> all;
  all.reserve(merged_.size());
  for (const auto& [key, finding] : merged_) all.push_back(finding);
  std::ranges::stable_sort(all, {},
                           [](const Finding& finding) { return std::pair(finding.severity, -finding.amount.bytes); });
  return all;
}

}  // namespace tallymem::findings
