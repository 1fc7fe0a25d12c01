#include "findings/by_size.h"
#include "findings/owner.h"
#include "findings/phrases.h"
#include "findings/rules.h"

namespace tallymem::findings {

Findings find_backlog(const Subject& subject) {
  Findings findings;
  for (const ledger::Reserve& reserve : subject.state.reserves) {
    const Bytes bytes = reserve.backlog.bytes;
    ledger::Plateau settled = reserve.settled;
    settled.set(subject.end().time, settled.level);
    // What the pool went on keeping once the work was done is slack.
    if (bytes < least_remarkable || 2 * settled.sustained > bytes || subject.is_reported(reserve.site)) continue;
    const ledger::Book& book = subject.book_of(reserve.site);
    Finding finding = finding_about(reserve.site, subject);
    finding.origin = subject.origins[reserve.backlog.stack];
    finding.severity = problem_if(is_much_of_device(bytes, book.device, subject));
    finding.amount = {bytes, reserve.growths_past_backlog};
    finding.summary =
        fmt::format("{} had been freed and was still waiting for queued work, so its pool grew", size_text(bytes));
    finding.evidence = {fmt::format(
        "The pool grew {} for a request on one stream while enough had been freed on others. A block that is "
        "freed on a stream serves another only once the work ahead of it is done.",
        counted(reserve.growths_past_backlog, "time"))};
    finding.remedy =
        "Let less work be queued at once, with cudaStreamSynchronize or cudaStreamWaitEvent on an earlier step, or "
        "allocate on the stream that freed.";
    finding.sites = {reserve.site};
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace tallymem::findings
