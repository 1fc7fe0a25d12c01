#pragma once

#include <elfutils/libdwfl.h>

#include <string>

#include "symbols/address_range.h"
#include "symbols/location.h"

namespace tallymem::symbols {

/// Finds the variable at an address in a module's static data or thread-local storage.
class StaticVariables {
 public:
  struct Variable {
    /// Empty if nothing names it.
    std::string name;
    Slot slot;
  };

  StaticVariables(Dwfl_Module* module, bool with_dwarf) : module_(module), with_dwarf_(with_dwarf) {}

  Variable find(std::uint64_t address, bool is_of_thread);

 private:
  /// How much of DWARF has been read. Most of its entries are within functions, and few variables are.
  enum class Depth : std::uint8_t { nothing, namespaces, functions };
  struct Part {
    Dwarf_Die variable;
    std::uint64_t offset;
  };
  struct Storage {
    std::vector<Range<const char*>> symbols;
    std::vector<Range<Part>> parts;
  };

  void index_symbols();
  void index_dwarf(Depth depth);
  void index_scope(Dwarf_Die scope, Dwarf_Addr bias, int nesting);
  void index_variable(Dwarf_Die variable, Dwarf_Addr bias);

  Dwfl_Module* module_;
  bool with_dwarf_;
  bool has_symbols_ = false;
  Depth depth_ = Depth::nothing;
  Storage of_module_;
  Storage of_thread_;
};

}  // namespace tallymem::symbols
