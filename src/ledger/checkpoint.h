// What an image's older events have been folded into.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "ledger/balance.h"
#include "ledger/timeline.h"
#include "trace/folder.h"
#include "trace/position.h"

namespace tallymem::ledger {

/// The books at a moment that the program marked, and may yet ask about.
struct Marked {
  trace::Nanoseconds time = 0;
  std::vector<Balance> balances;
};

/// All that a replay needs to begin after an image's start.
struct Checkpoint {
  trace::Position position;
  State state;
  Courses courses;
  std::vector<Marked> marked;

  /// The moment before which there are no events, or 0 at the image's start.
  [[nodiscard]] trace::Nanoseconds time() const { return position.time; }
};

/// The image's start, if it has none. So too if it is damaged, which the reader of events will then say. Throws `Error`
/// for one of a newer tallymem.
Checkpoint read_checkpoint(const trace::Image& image);

/// Its `time`, without the cost of reading it.
trace::Nanoseconds checkpoint_time(const std::filesystem::path& image);

std::string file_bytes(const Checkpoint& checkpoint);

/// Takes what `file_bytes` gave, and gives nothing for anything else.
std::optional<Checkpoint> parse_checkpoint(std::string_view bytes);

}  // namespace tallymem::ledger
