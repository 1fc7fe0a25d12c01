// What the rest of the recorder asks of the back end for CPython.
#pragma once

#include <cstdint>

namespace tallymem::record::python {

/// The process has an interpreter of a known version.
inline constinit bool is_present = false;

/// Call when modules have been loaded. The loader's list must be holding still.
void watch_interpreter();

/// Says so if its version is not known. Call again once recording has begun.
void note_unknown_version();

void follow_now(std::uintptr_t key);
void forget_now(std::uintptr_t key);

/// Has the looks for holders know the key of a holding that is not on the heap, until it is forgotten.
inline void follow(std::uintptr_t key) {
  if (is_present) follow_now(key);
}
inline void forget(std::uintptr_t key) {
  if (is_present) forget_now(key);
}

/// Call when a request has failed for want of memory.
void on_refusal();

/// For `_exit`, by which forked workers end.
void on_sudden_exit(std::uintptr_t caller);

/// Looks for holders now. The caller holds the interpreter's lock. Returns the time, or 0 if nothing is recorded.
std::uint64_t take_snapshot();

void forget_parent();

}  // namespace tallymem::record::python
