// Included ahead of every file of the recorder.
//
// A program's children inherit the preload, and may use musl or an older glibc, as in an Apptainer image. The loader
// refuses to start them if the recorder needs a symbol or a version that they lack. So those are weak and name no
// version, and the recorder looks for the driver only where it has found them all.
#pragma once

#define TALLYMEM_IF_PRESENT(symbol) asm(".weak " #symbol "\n.symver " #symbol ", " #symbol "@")
TALLYMEM_IF_PRESENT(_dl_find_object);
TALLYMEM_IF_PRESENT(__register_atfork);
TALLYMEM_IF_PRESENT(dlerror);
TALLYMEM_IF_PRESENT(dlopen);
TALLYMEM_IF_PRESENT(dlsym);
TALLYMEM_IF_PRESENT(strerrordesc_np);
#undef TALLYMEM_IF_PRESENT

namespace tallymem::record {

/// Of the functions above. The compiler would take any function's address for other than null.
template <class Function>
bool is_present(Function* function) {
  asm("" : "+r"(function));
  return function != nullptr;
}

}  // namespace tallymem::record
