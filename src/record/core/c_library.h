// Included ahead of every file of the recorder.
//
// A program's children inherit the preload, and may use musl or an older glibc, as in an Apptainer image. The loader
// refuses to start them if the recorder needs a symbol or a version that they lack. So those are weak and name no
// version, and the recorder asks whether each is present. Before glibc 2.34, dlopen and its kin are present only in a
// program that links libdl.
#pragma once

#define TALLYMEM_IF_PRESENT(symbol) asm(".weak " #symbol "\n.symver " #symbol ", " #symbol "@")
TALLYMEM_IF_PRESENT(_dl_find_object);
TALLYMEM_IF_PRESENT(_r_debug);
TALLYMEM_IF_PRESENT(__libc_single_threaded);
TALLYMEM_IF_PRESENT(__register_atfork);
TALLYMEM_IF_PRESENT(dlerror);
TALLYMEM_IF_PRESENT(dlopen);
TALLYMEM_IF_PRESENT(dlsym);
TALLYMEM_IF_PRESENT(gnu_get_libc_version);
TALLYMEM_IF_PRESENT(strerrordesc_np);
#undef TALLYMEM_IF_PRESENT

namespace tallymem::record {

/// Older headers lack it.
const char* describe_error(int error) asm("strerrordesc_np");

/// Of the symbols above. The compiler would take any symbol's address for other than null.
template <class Symbol>
bool is_present(Symbol* symbol) {
  asm("" : "+r"(symbol));
  return symbol != nullptr;
}

}  // namespace tallymem::record
