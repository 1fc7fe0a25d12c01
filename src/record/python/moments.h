// When to look for holders. A hook may be entered while objects are half made, so it only asks the interpreter to call
// back between two instructions.
#pragma once

namespace tallymem::record::python {

void begin_looks();

void forget_parent_looks();

}  // namespace tallymem::record::python
