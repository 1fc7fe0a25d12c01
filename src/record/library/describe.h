// The words in which objects and libraries go into the dictionary.
#pragma once

#include "record/library/hooked.h"
#include "record/library/trampoline.h"

namespace tallymem::record::library {

/// A row's details, filled in from the call's arguments. None once there have been too many different ones.
trace::NameId describe_object(std::string_view details, const Passage& passage);

/// Asks the library for its version, once.
void write_version(Hooked& library);

}  // namespace tallymem::record::library
