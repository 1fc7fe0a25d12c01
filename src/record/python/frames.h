// The frames of the interpreter's threads. A thread may read its own without the interpreter's lock, since they stand
// still while it is in native code.
#pragma once

#include "record/python/api.h"

namespace tallymem::record::python {

/// Goes through a thread's frames, from the innermost.
class Frames {
 public:
  explicit Frames(const Thread* thread);

  /// Null past the outermost.
  [[nodiscard]] const Frame* frame() const { return frame_; }
  void next();

  /// An address within the native frame that runs this one.
  [[nodiscard]] std::uintptr_t place() const;

 private:
  void skip_native();

  const Frame* frame_ = nullptr;
  const void* call_ = nullptr;
};

/// Null if it runs none.
const Object* code_of(const Frame* frame);

/// The names of a frame's variables come in up to three parts.
std::size_t count_locals(const Object* code);
const Object* name_of_local(const Object* code, std::size_t index);
Object* local_of(const Frame* frame, std::size_t index);

/// The frame within a frame object, generator or coroutine, or null.
const Frame* frame_in(const Object* object);

/// Calls `action` if this thread is running Python. The interpreter does not end meanwhile.
void while_running(void (*action)());

/// For when the interpreter is about to free the frames of its other threads. Null lets all be read again.
void read_only(const Thread* thread);

}  // namespace tallymem::record::python
