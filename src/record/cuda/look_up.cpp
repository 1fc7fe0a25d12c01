#include "record/cuda/look_up.h"

#include <cstring>

#include "record/core/dictionary.h"
#include "record/core/text.h"

namespace tallymem::record::cuda {
namespace {

/// The driver need not answer with the address that it exports, so it is asked what it gives for the row itself.
bool is_answer_for(const Row& row, void* found) {
  void* answer = nullptr;
  const cuuint64_t flags =
      row.per_thread_stream ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
  return driver::cuGetProcAddress(row.name, &answer, row.version, flags) == CUDA_SUCCESS && answer == found;
}

}  // namespace

void* hook_for(const char* name, void* found) {
  // One name stands for several signatures, so the answer decides, never the name alone.
  bool is_hooked_name = false;
  for (const bool ask_driver : {false, true}) {
    for (std::size_t index = 0; index < function_count; ++index) {
      const Redirection& redirection = redirections[index];
      if (redirection.hook == 0 || redirection.real == 0 || std::strcmp(rows[index].name, name) != 0) continue;
      is_hooked_name = true;
      if (ask_driver ? is_answer_for(rows[index], found) : redirection.real == key_of(found)) {
        return reinterpret_cast<void*>(redirection.hook);
      }
    }
    if (!is_hooked_name) return found;
  }
  Text<256> note;
  note << "The driver has a version of " << name << " that this tallymem does not know; calls of it are not seen.";
  dictionary.note(note.view());
  return found;
}

}  // namespace tallymem::record::cuda
