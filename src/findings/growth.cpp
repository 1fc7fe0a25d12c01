#include "findings/growth.h"

#include "findings/leak.h"
#include "findings/piling.h"

namespace tallymem::findings {

std::vector<Finding> find_growth(const Subject& subject) {
  if (!subject.cut_off) return {};
  std::vector<LeftOver> piles = find_left_over(subject);
  std::erase_if(piles, [&](const LeftOver& left) { return !piles_up(left, subject) || is_abandoned(left, subject); });
  return describe_piles(piles, subject, "growth", "piling up where the trace ends");
}

}  // namespace tallymem::findings
