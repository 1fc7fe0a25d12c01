#pragma once

#include <string>
#include <unordered_map>

#include "symbols/address_range.h"
#include "symbols/library_types.h"
#include "symbols/location.h"
#include "trace/scan_format.h"

namespace tallymem::symbols {

/// Finds the variable in a slot of a frame, or in a register.
class LocalVariables {
 public:
  struct Variable {
    std::string name;
    /// The one that declares it, which may have been inlined.
    std::string function;
    Slot slot;
  };

  /// The instruction is the place's call, as the unit numbers it. If no variable is there, only the function in whose
  /// frame it lies is given, if that is known.
  Variable find(Dwarf_Die unit, Dwarf_Addr instruction, const trace::RootPlace& place, LibraryTypes& library);

 private:
  std::unordered_map<Dwarf_CU*, std::vector<Range<Dwarf_Die>>> functions_;
};

}  // namespace tallymem::symbols
