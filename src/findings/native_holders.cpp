#include "findings/native_holders.h"

#include <fmt/format.h>

#include "findings/keepers.h"
#include "findings/proof.h"

namespace tallymem::findings {

void name_native_holders(Findings& findings, const Subject& subject) {
  for (Finding& finding : findings) {
    if ((finding.kind != "growth" && finding.kind != "unfreed") || finding.held_by || finding.sites.empty() ||
        finding.origin.is_scripted() || (finding.lost.count != 0 && finding.loss != Loss::at_exit))
      continue;
    finding.held_by = keeper_of_pile(finding.sites, finding.amount.bytes, subject);
    if (!finding.held_by && finding.is_proved && finding.lost.count == 0 && may_hide_losses(subject)) {
      finding.is_proved = false;
      finding.evidence.emplace_back(
          "With this allocator, a lost list or cycle looks held unless every block is recorded: `--host exact` tells.");
    }
    if (!finding.held_by) continue;
    finding.is_proved = true;
    if (finding.kind == "unfreed") {
      finding.summary +=
          (2 * finding.lost.count > finding.amount.count ? ", last seen in " : ", in ") + finding.held_by->path;
      continue;
    }
    finding.evidence.insert(finding.evidence.begin(), fmt::format("It is held by {}.", finding.held_by->path));
    if (finding.blame == Blame::program && finding.amount.count > 1 && finding.held_by->is_named)
      finding.remedy = fmt::format("Bound {}. {}", finding.held_by->container, finding.remedy);
  }
}

}  // namespace tallymem::findings
