// A daemon thread that has waited long for the interpreter's lock, as a look makes it, writes to the interpreter's
// state when it next wakes. CPython 3.10 may have ended and freed that by then. Later versions never free it.
#pragma once

namespace tallymem::record::python {

/// Keeps that state from being freed, if there are other threads. Call with the lock, as the interpreter begins to end.
void spare_state_for_waiters();

/// Call when the interpreter is unloaded.
void forget_spared_state();

}  // namespace tallymem::record::python
