// The functions of allocators that are hooked, where the allocator has them. The C++ library's own new and delete call
// malloc and free, and glibc's reallocarray calls realloc.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tallymem::record::host {

enum class Form : std::uint8_t {
  sized,            // f(size, ...)
  aligned,          // f(alignment, size)
  counted,          // f(count, size)
  through_pointer,  // f(&block, alignment, size)
  resize,           // f(block, size, ...)
  release,          // f(block, ...)
};

struct HeapRow {
  const char* symbol;
  Form form;
  /// As reports call it, if not by its symbol.
  const char* name = nullptr;
};

namespace heap_table {
using enum Form;

/// The first rows are those that the loader calls, for thread-local storage above all.
inline constexpr std::size_t loaders_rows = 4;

// clang-format off
inline constexpr HeapRow rows[] = {
    {"malloc", sized}, {"calloc", counted}, {"realloc", resize}, {"free", release}, {"valloc", sized},
    {"pvalloc", sized}, {"memalign", aligned}, {"aligned_alloc", aligned}, {"posix_memalign", through_pointer},
    {"cfree", release}, {"free_sized", release}, {"free_aligned_sized", release},

    {"__libc_malloc", sized, "malloc"}, {"__libc_calloc", counted, "calloc"}, {"__libc_realloc", resize, "realloc"},
    {"__libc_memalign", aligned, "memalign"}, {"__libc_free", release},

    {"_Znwm", sized, "new"}, {"_ZnwmRKSt9nothrow_t", sized, "new"}, {"_ZnwmSt11align_val_t", sized, "new"},
    {"_ZnwmSt11align_val_tRKSt9nothrow_t", sized, "new"},
    {"_Znam", sized, "new[]"}, {"_ZnamRKSt9nothrow_t", sized, "new[]"}, {"_ZnamSt11align_val_t", sized, "new[]"},
    {"_ZnamSt11align_val_tRKSt9nothrow_t", sized, "new[]"},
    {"_ZdlPv", release}, {"_ZdlPvm", release}, {"_ZdlPvRKSt9nothrow_t", release}, {"_ZdlPvSt11align_val_t", release},
    {"_ZdlPvmSt11align_val_t", release}, {"_ZdlPvSt11align_val_tRKSt9nothrow_t", release},
    {"_ZdaPv", release}, {"_ZdaPvm", release}, {"_ZdaPvRKSt9nothrow_t", release}, {"_ZdaPvSt11align_val_t", release},
    {"_ZdaPvmSt11align_val_t", release}, {"_ZdaPvSt11align_val_tRKSt9nothrow_t", release},

    {"mallocx", sized}, {"rallocx", resize}, {"dallocx", release}, {"sdallocx", release},

    {"tc_malloc", sized}, {"tc_calloc", counted}, {"tc_realloc", resize}, {"tc_memalign", aligned},
    {"tc_posix_memalign", through_pointer}, {"tc_new", sized}, {"tc_newarray", sized}, {"tc_free", release},
    {"tc_free_sized", release}, {"tc_delete", release}, {"tc_deletearray", release},
    {"tc_cfree", release}, {"__libc_cfree", release}, {"tc_delete_sized", release}, {"tc_delete_nothrow", release},
    {"tc_deletearray_sized", release}, {"tc_deletearray_nothrow", release}};
// clang-format on

}  // namespace heap_table
}  // namespace tallymem::record::host
