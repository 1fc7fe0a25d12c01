// Handlers for calls that take the host's bytes to a device.
#pragma once

#include "record/cuda/call.h"

namespace tallymem::record::cuda {

/// Whether memory is still used after its handle's release tells what that release meant.
inline constinit std::atomic<bool> handle_was_released{false};

/// `note` is given the call's arguments if there may be an address to find among the bytes.
template <auto Note>
constexpr auto sends = [](Call& call, const auto& real, auto... arguments) {
  if (handle_was_released.load(std::memory_order_relaxed) && handle_was_released.exchange(false)) {
    call.mark(trace::Milestone::copied, 0);
  }
  if (call.run_unwatched(real) == CUDA_SUCCESS && scan::devices::has_unsent()) Note(arguments...);
  return call.result();
};

constexpr auto copy_to_device =
    sends<[](auto, auto source, std::size_t bytes, auto...) { sent::in_copy(key_of(source), bytes); }>;

constexpr auto copy_to_array = sends<[](CUarray, std::size_t, const void* source, std::size_t bytes, auto...) {
  sent::in_copy(key_of(source), bytes);
}>;

constexpr auto copy_rows = sends<[](const auto* copy, auto...) {
  if (copy == nullptr || (copy->srcMemoryType != CU_MEMORYTYPE_HOST && copy->srcMemoryType != CU_MEMORYTYPE_UNIFIED))
    return;
  const std::uint64_t source = copy->srcMemoryType == CU_MEMORYTYPE_HOST ? key_of(copy->srcHost) : copy->srcDevice;
  const auto read_rows = [&](std::uint64_t first, std::uint64_t rows) {
    sent::in_rows(source + first * copy->srcPitch + copy->srcXInBytes, copy->WidthInBytes, rows, copy->srcPitch);
  };
  if constexpr (requires { copy->Depth; }) {
    const std::uint64_t first = copy->srcY + copy->srcZ * copy->srcHeight;
    if (copy->Height == copy->srcHeight) return read_rows(first, copy->Depth * copy->Height);
    for (std::uint64_t layer = 0; layer < copy->Depth; ++layer)
      read_rows(first + layer * copy->srcHeight, copy->Height);
  } else {
    read_rows(copy->srcY, copy->Height);
  }
}>;

constexpr auto copy_batch =
    sends<[](auto, const CUdeviceptr* sources, const std::size_t* sizes, std::size_t count, auto...) {
      for (std::size_t index = 0; index < count; ++index) sent::in_copy(sources[index], sizes[index]);
    }>;

constexpr auto copy_unread = sends<[](auto...) { scan::devices::note_unread_use(); }>;

constexpr auto write_value = sends<[](CUstream, CUdeviceptr, cuuint64_t value, unsigned) {
  scan::devices::note_sent(value, scan::devices::Route::copy);
}>;

constexpr auto write_values = sends<[](CUstream, unsigned count, const auto* operations, unsigned) {
  sent::in_copy(key_of(operations), count * sizeof *operations);
}>;

/// The program can ask a texture for the address of its memory.
constexpr auto create_texture =
    sends<[](auto, const auto* memory, auto...) { sent::in_copy(key_of(memory), sizeof *memory); }>;

}  // namespace tallymem::record::cuda
