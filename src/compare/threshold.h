// By how much memory may rise before `diff` fails.
#pragma once

#include "compare/comparison.h"

namespace tallymem::compare {

struct Threshold {
  /// As it was typed.
  std::string text;
  /// Or each.
  std::optional<trace::Space> space;
  /// Bytes, or a part of what there was before.
  double amount = 0;
  bool is_relative = false;
};

/// "64MiB", "64m" or "1.5 GB", in bytes.
std::optional<double> parse_size(const std::string& text);

/// "64MiB", "1.5 GB", "device=5%". Throws `UsageError`.
Threshold parse_threshold(const std::string& text);

struct Breach {
  std::string threshold;
  trace::Space space{};
  /// Or the total.
  std::optional<int> rank;
  Change change;
  /// It is of what is resident on the host, and not of its total.
  bool is_resident = false;
};

struct Verdict {
  std::vector<Breach> breaches;
  /// Why a rise could have been missed.
  std::vector<std::string> obstacles;
};

/// A threshold holds for a space's total and for each rank, since one rank among many can run out by itself.
Verdict judge(const Comparison& comparison, std::span<const Threshold> thresholds);

}  // namespace tallymem::compare
