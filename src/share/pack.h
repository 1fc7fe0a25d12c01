#pragma once

#include <span>

#include "share/container.h"
#include "share/disguise.h"
#include "trace/folder.h"

namespace tallymem::share {

struct Packed {
  Inventory inventory;
  Totals totals;
  std::uint64_t events = 0;
};

/// `run` has folded events of a running job before they were reached. Another try has fewer to pack.
class Overtaken : public Error {
 public:
  using Error::Error;
};

/// Writes the runs without their private text. `symbols_of` names a run's frames. Throws `Error`.
Packed pack(std::span<const trace::Run> runs, ContainerWriter& output,
            const std::function<trace::SymbolTable(const trace::Run&)>& symbols_of, const Advance& advance);

}  // namespace tallymem::share
