#include "findings/leak.h"

#include "findings/piling.h"

namespace tallymem::findings {

bool is_abandoned(const LeftOver& left, const Subject& subject) {
  return !subject.cut_off || left.swept_at || ended_in_failure(left, subject.state);
}

std::vector<Finding> find_leaks(const Subject& subject) {
  std::vector<LeftOver> piles = find_left_over(subject);
  std::erase_if(piles, [&](const LeftOver& left) { return !piles_up(left, subject) || !is_abandoned(left, subject); });
  return describe_piles(piles, subject, "leak", "piling up and never released");
}

}  // namespace tallymem::findings
