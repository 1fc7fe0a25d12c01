// What can still be said of a site in a trace that lacks events.
#pragma once

#include <optional>

#include "ledger/state.h"

namespace tallymem::findings {

/// Events were lost for want of room, which spares no thread or call for long, and at times that are known.
struct Outage {
  trace::Nanoseconds process_started = 0;
  /// Of the first and the last that were lost to the trace's limit, or 0.
  trace::Nanoseconds first = 0;
  trace::Nanoseconds last = 0;
  /// Recording then stopped for good.
  bool is_final = false;
};

/// Nothing if no event is missing, or if any is for another reason: that may be all the releases of one thread.
std::optional<Outage> outage_of(const trace::ImageHeader& header, bool is_damaged);

/// How well a site was seen.
struct Sight {
  /// It rose for long, and not by releases that are missing.
  bool rise = true;
  /// Nothing is missing since its top, so it was not emptied unseen.
  bool end = true;
  /// The most of the time of its rise for which events may be missing. That looks like pauses between steps.
  trace::Nanoseconds blind = 0;
};

struct LeftOver;
struct Subject;

Sight sight_of(const LeftOver& left, const Subject& subject);

/// Whether so much of its rise may be missing that its steps cannot be counted.
bool is_patchy(const LeftOver& left);

}  // namespace tallymem::findings
