#pragma once

#include "compare/side.h"

namespace tallymem::compare {

/// In the order of `trace::Space`.
inline constexpr const char* space_names[] = {"device", "pinned", "host", "address-space"};

struct Change {
  Amount before;
  Amount after;

  [[nodiscard]] Bytes bytes() const { return after.bytes - before.bytes; }
  [[nodiscard]] Bytes error() const { return Amount{.variance = before.variance + after.variance}.noise(); }
  [[nodiscard]] bool is_sure() const { return std::abs(bytes()) > error(); }
  [[nodiscard]] Bytes least() const { return bytes() - error(); }

  Change& operator+=(const Change& more) {
    before += more.before;
    after += more.after;
    return *this;
  }
};

using Totals = std::array<Change, trace::space_count>;

/// What a limit is held against.
struct Gauge {
  Change whole;
  /// Away from the peak, without free heap: how much of it an allocator keeps depends on the order of the frees.
  Change firm;
  /// What a limit in percent is a part of: the space's total before.
  Bytes base = 0;

  Gauge& operator+=(const Gauge& more) {
    whole += more.whole;
    firm += more.firm;
    base += more.base;
    return *this;
  }
};

/// The host's total, and what is resident of it. Where that is not known, it is the total too.
struct HostGauges {
  Gauge total;
  Gauge resident;
};

struct EntryChange {
  Entry entry;
  Change change;
  /// With the site and its words as they are after, or else as they were.
  Stock latest;
  std::optional<trace::SourceFrame> site_before;

  [[nodiscard]] const char* verb() const {
    if (change.before.bytes == 0 || change.after.bytes == 0) return change.before.bytes == 0 ? "appeared" : "went";
    return change.bytes() > 0 ? "grew" : "shrank";
  }
};

struct ProcessChange {
  /// One of them may be null.
  const Process* before = nullptr;
  const Process* after = nullptr;
  Totals totals;
  HostGauges host;
  /// On one side or both, so that its host's totals are of what was allocated.
  bool lacks_census = false;

  [[nodiscard]] const trace::Image& image() const { return (after != nullptr ? after : before)->image; }
};

/// A reason why the figures may hide a rise, or show one that there was not.
struct Doubt {
  /// Or all.
  std::optional<trace::Space> space;
  std::string text;
  bool may_hide = true;
  bool may_feign = true;
};

/// It points into the sides.
struct Comparison {
  const Side& before;
  const Side& after;
  /// Of all processes.
  Totals totals;
  HostGauges host;
  /// Those that changed, by the most first. In each space they add up to the change of the total.
  std::vector<EntryChange> entries;
  std::vector<ProcessChange> processes;
  std::vector<const findings::Finding*> new_findings;
  std::vector<const findings::Finding*> gone_findings;
  std::vector<Doubt> doubts;
};

Comparison compare(const Side& before, const Side& after);

}  // namespace tallymem::compare
