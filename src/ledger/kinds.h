// What the ledger and the reports need to know of each kind of holding.
#pragma once

#include <array>
#include <string_view>

#include "trace/format.h"

namespace tallymem::ledger {

using trace::Kind;

enum class Role : std::uint8_t {
  allocation,  // memory that the program asked for
  pool,        // counts with what its blocks leave unused
  link,        // has no bytes, and keeps other holdings alive
  overhead,    // measured around calls
};

/// How a book stands to the driver's figure for the process.
enum class Standing : std::uint8_t {
  counted,
  uncounted,  // the process holds it, and the driver counts it for the device only
  borrowed,   // another process or API holds it
};

struct KindRow {
  std::string_view name;
  std::string_view label;
  Role role;
  Standing standing = Standing::counted;
};

inline constexpr std::array<KindRow, trace::kind_count> kind_rows{{
    {"plain", "allocations", Role::allocation},
    {"managed", "managed memory", Role::allocation, Standing::uncounted},
    {"pinned", "pinned allocations", Role::allocation},
    {"registered", "registered memory", Role::allocation},
    {"array", "arrays", Role::allocation},
    {"pool", "pools, kept unused", Role::pool},
    {"pool-block", "pools, in use", Role::allocation},
    {"graph-pool", "graph memory, kept unused", Role::pool},
    {"graph-block", "graph memory, in use", Role::allocation},
    {"reservation", "reserved addresses", Role::allocation},
    {"physical", "virtual memory", Role::allocation},
    {"mapping", "mappings", Role::link},
    {"descriptor", "kept by exported descriptors", Role::link},
    {"imported", "imported memory", Role::allocation, Standing::borrowed},
    {"context", "contexts", Role::overhead},
    {"module", "modules and kernels", Role::overhead},
    {"kernel-stack", "kernel stacks", Role::overhead},
    {"limit", "context limits", Role::overhead},
    {"stream", "streams", Role::overhead},
    {"graph", "graph executables", Role::overhead},
    {"other", "other driver calls", Role::overhead},
    {"internal", "driver internals", Role::overhead},
    {"rounding", "rounding to pages", Role::overhead},
    {"shared", "shared by overlapping calls", Role::overhead},
    {"in-progress", "calls in progress", Role::overhead},
    {"event", "events", Role::overhead},
    {"library-object", "libraries' objects", Role::link, Standing::uncounted},
}};

constexpr const KindRow& row_of(Kind kind) { return kind_rows[static_cast<std::size_t>(kind)]; }

static_assert(row_of(Kind::imported).name == "imported" && row_of(Kind::library_object).name == "library-object");

}  // namespace tallymem::ledger
