#pragma once

#include <filesystem>
#include <vector>

#include "ledger/checkpoint.h"

namespace tallymem::compact {

/// How much a checkpoint may keep.
struct Detail {
  std::size_t holdings;
  /// Of each book's course.
  std::size_t points;
  std::size_t ended_tenancies;

  /// For an image that has so many bytes of a trace's limit to itself.
  static Detail for_share(std::uint64_t bytes);
};

struct Fold {
  ledger::Checkpoint checkpoint;
  /// What may be removed once that is stored.
  std::vector<std::filesystem::path> spent;
};

/// Takes about so many bytes of an image's oldest events into its checkpoint, and changes no file.
Fold fold(const trace::Image& image, std::uint64_t bytes, const Detail& detail);

}  // namespace tallymem::compact
