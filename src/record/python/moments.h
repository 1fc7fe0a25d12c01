// When to look for holders. A hook may be entered while objects are half made, so it only asks the interpreter to call
// back between two instructions.
#pragma once

namespace tallymem::record::python {

/// Call from a hook, on a thread that is running Python.
void on_activity();

void forget_parent_looks();

}  // namespace tallymem::record::python
