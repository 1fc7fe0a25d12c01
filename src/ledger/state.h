// Everything that the ledger knows, as plain data. Its size follows the live holdings and the distinct sites.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "ledger/climb.h"
#include "ledger/kinds.h"
#include "trace/format.h"

namespace tallymem::ledger {

using Bytes = std::int64_t;

// Indexes into the state's vectors.
using BookId = std::uint32_t;
using SiteId = std::uint32_t;
using HoldingId = std::uint32_t;
inline constexpr std::uint32_t no_id = ~0U;

/// The moments at which a book is kept as it stood.
enum class Moment : std::uint8_t { peak, failure, teardown };
inline constexpr std::size_t moment_count = 3;

struct Amount {
  Bytes bytes = 0;
  std::int64_t count = 0;
  friend bool operator==(const Amount&, const Amount&) = default;
};

/// One line of a book: all that was taken in one way by one stack. Each byte is on exactly one line.
struct Site {
  BookId book = 0;
  Kind kind{};
  trace::StackId stack{};
  trace::NameId call{};
  trace::ContextId context{};  // of overhead, which goes when its context does
  Amount now;
  /// Copied from `now` at the first change after each moment, so that keeping a moment costs nothing.
  std::array<Amount, moment_count> then{};
  std::array<std::uint64_t, moment_count> then_serial{};
  Climb climb;
  friend bool operator==(const Site&, const Site&) = default;
};

struct Snapshot {
  std::uint64_t serial = 0;  // 0 if the moment has not come
  trace::Nanoseconds time = 0;
  std::optional<Bytes> figure;
  Bytes total = 0;
  Bytes asked = 0;
  bool settled = false;  // no measured call was in progress
  friend bool operator==(const Snapshot&, const Snapshot&) = default;
};

/// A measured call that has ended while its window is still open.
struct Claim {
  SiteId site = 0;
  SiteId released = no_id;
  bool on_device = false;
  friend bool operator==(const Claim&, const Claim&) = default;
};

struct Holding {
  std::uint64_t key = 0;
  Bytes bytes = 0;
  SiteId site = no_id;  // none in a free slot
  HoldingId parent = no_id;
  std::uint32_t thread = 0;
  std::uint32_t variable = 0;
  // It lives while any of these three is above 0.
  std::uint32_t handles = 0;
  std::uint32_t children = 0;
  std::uint32_t descriptors = 0;
  trace::ContextId context{};
  trace::Layer layer{};
  /// Whether its key still means this holding.
  bool keyed = false;
  friend bool operator==(const Holding&, const Holding&) = default;
};

/// The sites of one space on one device, and the driver's figure that they are set against.
struct Book {
  trace::Space space{};
  trace::DeviceId device{};
  Standing standing{};
  Bytes total = 0;
  Bytes asked = 0;  // the part of the total that is in allocations
  std::optional<Bytes> figure;
  trace::Nanoseconds read_at = 0;  // by the process itself
  std::optional<Bytes> observed;   // the highest figure
  Bytes unexplained_at_observed = 0;
  std::array<Snapshot, moment_count> moments{};

  /// A window lasts while any measured call does.
  std::uint32_t open_calls = 0;
  std::vector<Claim> claims;
  /// Released by calls that have yet to take their first reading.
  Bytes leaving = 0;
  /// The calls between which the shared bytes are shared.
  std::vector<SiteId> sharers;

  /// The allocations that went with contexts which ended after the book's last one. The program never released them.
  std::vector<Holding> swept;
  /// When that was, if the program went on afterwards.
  std::optional<Progress> swept_at;
  friend bool operator==(const Book&, const Book&) = default;
};

struct Lane {
  std::uint32_t thread = 0;
  std::uint32_t open_calls = 0;
  SiteId released = no_id;
  std::vector<std::pair<BookId, Bytes>> leaving;
  friend bool operator==(const Lane&, const Lane&) = default;
};

/// The calls from one stack that failed with one code.
struct Failure {
  trace::StackId stack{};
  trace::NameId call{};
  trace::NameId error{};
  std::int32_t code = 0;
  bool is_request = false;
  std::uint64_t count = 0;
  // Of the last of them:
  trace::Nanoseconds time = 0;
  std::uint64_t key = 0;
  std::uint64_t bytes = 0;
  trace::DeviceId device{};
  trace::Space space{};
  friend bool operator==(const Failure&, const Failure&) = default;
};

struct State {
  std::vector<Book> books;
  std::vector<Site> sites;
  std::vector<Holding> holdings;
  std::vector<HoldingId> free_slots;
  std::vector<Lane> lanes;
  std::vector<Failure> failures;
  std::array<Bytes, trace::space_count> peaks{};
  Progress progress;
  /// When contexts began to end, if the program has done nothing since.
  std::optional<trace::Nanoseconds> teardown;
  std::uint64_t serial = 0;
  /// No event is missing. Otherwise a holding may have been released after all.
  bool complete = true;
  friend bool operator==(const State&, const State&) = default;
};

}  // namespace tallymem::ledger
