// What can still be said of a site in a trace that lacks events.
#pragma once

#include <optional>

#include "trace/format.h"

namespace tallymem::findings {

/// Events were lost for want of room, at times that are known.
struct Outage {
  trace::Nanoseconds process_started = 0;
  /// Of the first and the last that were lost to the trace's limit, or 0.
  trace::Nanoseconds first = 0;
  trace::Nanoseconds last = 0;
  /// Recording then stopped for good.
  bool is_final = false;
};

/// Nothing if no event is missing, if any is for another reason, or if it is not known how long that went on.
std::optional<Outage> outage_of(const trace::ImageHeader& header, bool is_damaged);

/// How well a site was seen.
struct Sight {
  /// It rose for long, and what is missing cannot be the cause of that or have changed its shape by much.
  bool rise = true;
  /// It cannot have been emptied unseen since its top.
  bool end = true;
};

struct LeftOver;
struct Subject;

Sight sight_of(const LeftOver& left, const Subject& subject);

}  // namespace tallymem::findings
