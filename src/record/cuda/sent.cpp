#include "record/cuda/sent.h"

#include <mutex>

#include "record/core/text.h"
#include "record/python/backend.h"
#include "record/scan/job.h"

namespace tallymem::record::cuda::sent {
namespace {

using scan::word_at;
using scan::devices::Route;

/// A longer copy is read only if its beginning, or one of some words along it, is an address: a table shows itself.
constexpr std::uint64_t first_bytes = 16 << 10;
constexpr std::uint64_t probes = 32, most_rows = 64;

struct Signature {
  CUfunction kernel;
  std::uint32_t generation;
  /// Beyond the room for sizes if they are not known.
  std::uint16_t count;
  std::uint16_t sizes[57];
};

Mutex mutex;
Signature signatures[1024];
constinit std::atomic<std::uint32_t> generation{1};

/// Tells whether there was any address. A packed structure may have one on any multiple of 4.
bool read(std::uintptr_t start, std::uint64_t bytes, std::uint64_t stride, Route route) {
  bool has_any = false;
  const scan::Span addresses = scan::devices::bounds();
  for (std::uint64_t at = 0; at + 8 <= bytes; at += stride) {
    if (const std::uint64_t word = word_at(start + at); addresses.has(word)) [[unlikely]] {
      scan::devices::note_sent(word, route);
      has_any = true;
    }
  }
  return has_any;
}

/// The runtime launches kernels that belong to no context, and others launch functions that do.
Signature ask_driver(CUfunction kernel) {
  Signature signature{kernel, generation};
  std::size_t offset = 0, size = 0;
  const bool is_function = driver::cuFuncGetParamInfo(kernel, 0, &offset, &size) == CUDA_SUCCESS;
  for (;; ++signature.count) {
    const CUresult result =
        is_function ? driver::cuFuncGetParamInfo(kernel, signature.count, &offset, &size)
                    : driver::cuKernelGetParamInfo(reinterpret_cast<CUkernel>(kernel), signature.count, &offset, &size);
    if (result == CUDA_ERROR_INVALID_VALUE) return signature;
    if (result != CUDA_SUCCESS || signature.count == std::size(signature.sizes)) break;
    signature.sizes[signature.count] = static_cast<std::uint16_t>(size);
  }
  signature.count = UINT16_MAX;
  return signature;
}

}  // namespace

void in_copy(std::uintptr_t source, std::uint64_t bytes) {
  // A framework hands out its own blocks, and an interpreter keeps addresses as numbers anyway.
  // To read managed memory would move its pages.
  if (python::is_present || scan::devices::is_managed(source)) return scan::devices::note_unread_use();
  if (bytes < 8 || !is_page_readable(source)) return;
  const std::uintptr_t last = source + bytes - 1;
  if (last / trace::page_bytes != source / trace::page_bytes && !is_page_readable(last)) return;
  const bool is_table = read(source, std::min(bytes, first_bytes), 4, Route::copy) ||
                        (bytes > first_bytes && read(source, bytes, 8 * (bytes / 8 / probes | 1), Route::copy));
  if (is_table && bytes > first_bytes) read(source, bytes, 4, Route::copy);
}

void in_rows(std::uintptr_t source, std::uint64_t bytes, std::uint64_t rows, std::uint64_t pitch) {
  if (rows <= 1 || pitch - bytes < trace::page_bytes)
    return in_copy(source, rows != 0 ? (rows - 1) * pitch + bytes : 0);
  // A whole page between two rows may be out of reach.
  if (rows > most_rows) return scan::devices::note_unread_use();
  for (std::uint64_t row = 0; row < rows; ++row) in_copy(source + row * pitch, bytes);
}

void in_launch(CUfunction kernel, void* const* arguments, void* const* extra) {
  if (python::is_present) return scan::devices::note_unread_use();
  std::uintptr_t buffer = 0;
  std::size_t bytes = 0;
  for (; extra != nullptr && key_of(extra[0]) != CU_LAUNCH_PARAM_END_AS_INT; extra += 2) {
    if (key_of(extra[0]) == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT) buffer = key_of(extra[1]);
    if (key_of(extra[0]) == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT) bytes = word_at(key_of(extra[1]));
  }
  if (buffer != 0) read(buffer, bytes, 8, Route::argument);
  if (arguments == nullptr) return;

  const std::lock_guard lock(mutex);
  Signature& signature = signatures[hash_of(key_of(kernel)) % std::size(signatures)];
  if (signature.kernel != kernel || signature.generation != generation) {
    const RelaxedCapture relaxed;
    signature = ask_driver(kernel);
  }
  if (signature.count > std::size(signature.sizes)) return scan::devices::note_unread_use();
  for (std::size_t index = 0; index < signature.count; ++index)
    read(key_of(arguments[index]), signature.sizes[index], 8, Route::argument);
}

void forget_kernels() { ++generation; }

void forget_parent() { mutex.reset(); }

}  // namespace tallymem::record::cuda::sent
