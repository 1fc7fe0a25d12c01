#pragma once

#include <cstdint>

#include "trace/format.h"

namespace tallymem::ledger {

using Bytes = std::int64_t;

// Indexes into the state's vectors.
using BookId = std::uint32_t;
using SiteId = std::uint32_t;
using HoldingId = std::uint32_t;
using ObjectId = std::uint32_t;
inline constexpr std::uint32_t no_id = ~0U;

struct Amount {
  Bytes bytes = 0;
  std::int64_t count = 0;

  Amount& operator+=(const Amount& more) {
    bytes += more.bytes;
    count += more.count;
    return *this;
  }
  friend bool operator==(const Amount&, const Amount&) = default;
};

/// One call of the program's.
struct Deed {
  trace::Nanoseconds time = 0;
  trace::StackId stack{};
  trace::NameId call{};
  friend bool operator==(const Deed&, const Deed&) = default;
};

}  // namespace tallymem::ledger
