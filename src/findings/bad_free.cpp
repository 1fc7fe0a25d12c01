#include <algorithm>
#include <map>

#include "findings/owner.h"
#include "findings/phrases.h"
#include "findings/places.h"
#include "findings/rules.h"
#include "findings/tenancy.h"
#include "ledger/histories.h"

namespace tallymem::findings {
namespace {

using ledger::Failure;
using ledger::Tenancy;

struct Verdict {
  std::string what;
  std::string sentence;
  std::string remedy;
};

Verdict judge_unknown(const Failure& failure, const ledger::State& state) {
  const ledger::Watch* watch = ledger::watch_of(state, failure.key, failure.time);
  if (watch == nullptr || watch->is_partial) {
    return {"what it could not release",
            fmt::format("It was given {:#x}, whose history was not followed.", failure.key),
            "Release each allocation once, by its own address and with its own call. `tallymem who` has its history."};
  }
  const bool is_handle = failure.layer == trace::Layer::object || failure.layer == trace::Layer::handle;
  return {
      is_handle ? "a handle that is not live" : "an address that was never allocated",
      fmt::format("{:#x} is nothing that this process has {}.", failure.key, is_handle ? "now" : "had from the driver"),
      is_handle ? "Destroy each object once, and clear its handle then."
                : "Release host memory with free or delete, set pointers to null until they are allocated, and "
                  "release no address that came from another process."};
}

Verdict judge(const Failure& failure, const Tenancy& tenancy, const Subject& subject) {
  const Owner owner = owner_of(tenancy.site, subject);
  const std::string is = fmt::format("{:#x} {} {} {}", failure.key, tenancy.end ? "was" : "is",
                                     offset_text(tenancy, failure.key), tenancy_text(tenancy, subject));
  if (tenancy.end) {
    const std::string sentence = fmt::format("{}, and already {}.", is, ending_text(tenancy, subject));
    if (tenancy.went_with_context) {
      return {
          "what had gone with its context", sentence,
          "Release everything, and let its owners go out of scope, before cudaDeviceReset; or leave the reset out."};
    }
    return {
        "what was already released", sentence,
        subject.state.sites[tenancy.site].overwriter
            ? fmt::format("The variable holds only the last allocation. Keep each pointer, and give each to {} once.",
                          owner.release_call)
            : fmt::format("Call {} once for each, and clear the pointer then.", owner.release_call)};
  }
  if (tenancy.key != failure.key) {
    return {"an address inside an allocation", is + ".",
            fmt::format("Keep the address that the allocation returned, and give that to {}.", owner.release_call)};
  }
  return {with_article(owner.noun) + ", in the wrong way", is + ", and stays live.",
          fmt::format("Release it with {}, on a thread that has its context and outside any stream capture.",
                      owner.release_call)};
}

std::set<trace::DeviceId> devices_in(std::uint64_t bits) {
  std::set<trace::DeviceId> devices;
  for (int ordinal = 0; ordinal < 64; ++ordinal) {
    if ((bits >> ordinal & 1) != 0) devices.insert(static_cast<trace::DeviceId>(ordinal));
  }
  return devices;
}

std::optional<Finding> describe(const Failure& failure, const Subject& subject) {
  const Tenancy* tenancy = ledger::tenancy_at(subject.state, failure.key, failure.time);
  if (failure.library_code) tenancy = nullptr;  // a library's handles are not the driver's
  const Origin& origin = subject.origins[failure.stack];
  // Libraries try releases to find out what memory is, and tidy up carelessly after a context has gone at exit.
  const bool is_librarys = !origin.library.empty() && !failure.library_code;
  if (is_librarys && (tenancy == nullptr || !tenancy->end || origin.own.empty())) return std::nullopt;

  const Verdict verdict =
      tenancy != nullptr ? judge(failure, *tenancy, subject) : judge_unknown(failure, subject.state);
  Finding finding =
      tenancy != nullptr ? finding_about(tenancy->site, subject) : Finding{.owner = subject.name(failure.call)};
  finding.severity = Severity::problem;
  finding.origin = origin;
  finding.amount.bytes =
      tenancy != nullptr ? std::min(tenancy->bytes, subject.state.peaks[static_cast<std::size_t>(finding.space)]) : 0;
  finding.summary = fmt::format("{} of {}", subject.name(failure.call), verdict.what);
  finding.evidence = {verdict.sentence};
  finding.remedy = verdict.remedy;
  return finding;
}

}  // namespace

Findings find_bad_frees(const Subject& subject) {
  if (!subject.state.complete) return {};
  struct Group {
    Finding finding;
    const Failure* first;
    std::uint64_t devices;
  };
  std::map<std::tuple<trace::Space, std::string, FrameIdentity>, Group> groups;
  for (const Failure& failure : subject.state.failures) {
    if (failure.is_request || failure.reason == trace::Reason::poisoned || failure.reason == trace::Reason::not_ready)
      continue;
    const std::optional<Finding> finding = describe(failure, subject);
    if (!finding) continue;
    const auto [entry, is_new] = groups.try_emplace({finding->space, finding->owner, finding->origin.identity().second},
                                                    Group{*finding, &failure, 0});
    Group& group = entry->second;
    if (!is_new) group.finding.add_origin(finding->origin);
    group.finding.amount.count += static_cast<std::int64_t>(failure.count);
    group.devices |= failure.devices;
  }
  Findings findings;
  for (auto& [key, group] : groups) {
    Finding& finding = group.finding;
    const std::string error = subject.name(group.first->error);
    const std::string devices = devices_text(devices_in(group.devices));
    if (finding.amount.count > 1) finding.summary += fmt::format(", {} times", finding.amount.count);
    finding.evidence.push_back(fmt::format("It returned {}{}.",
                                           error.empty() ? fmt::format("error {}", group.first->code) : error,
                                           devices.empty() ? "" : ", with " + devices + " current"));
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace tallymem::findings
