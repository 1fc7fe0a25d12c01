#pragma once

#include <span>

#include "ledger/balance.h"
#include "report/report.h"

namespace tallymem::report {

/// Which sites a balance lists. Where two moments are set against each other, a site that one lacks would count as
/// empty.
enum class Sites { largest, all_own };

/// Puts names to what the ledger knows of an image, and keeps no more of it than a report shows.
Process describe_process(const trace::Image& image, const findings::Subject& subject,
                         std::span<const ledger::Balance> balances, trace::Nanoseconds run_started, Sites listed);

/// Of the driver, and of the libraries that the process has objects of or that its sites and findings name.
Versions describe_versions(const Process& process, std::span<const findings::Finding> found,
                           const trace::Dictionary& dictionary, const trace::SymbolTable& symbols);

inline double seconds_since(trace::Nanoseconds start, trace::Nanoseconds time) {
  return time > start ? static_cast<double>(time - start) / 1e9 : 0;
}

/// `folded_until` is the time of the image's checkpoint, or 0.
LostDetail describe_lost_detail(const trace::ImageHeader& header, const ledger::State& state,
                                trace::Nanoseconds folded_until, trace::Nanoseconds run_started);

}  // namespace tallymem::report
