// <tallymem/buffer.h>
#include <tallymem/buffer.h>

#include <thread>
#include <utility>

#include "library/arguments.h"
#include "library/stream.h"

using namespace tallymem::library;

struct tallymem_buffer {
  Holding holding;
  tallymem_stream* stream;
};

namespace {

std::size_t bytes_of(std::size_t count, std::size_t element_bytes) {
  std::ptrdiff_t bytes = 0;
  require(!__builtin_mul_overflow(count, element_bytes, &bytes), "the size of a buffer of ", count, " elements of ",
          element_bytes, " bytes overflows");
  return bytes;
}

std::string_view name_or_none(const char* name) { return name != nullptr ? name : ""; }

const tallymem_buffer& living(const tallymem_buffer* buffer) {
  owned(buffer, "buffer").stream->context.require_alive("buffer");
  return *buffer;
}

// To switch the current device and back would cost more than all the rest that the library adds.
void free_in_order(Holding& holding, const tallymem_stream& stream) noexcept {
  if (holding.pool != nullptr && !is_default_stream(stream.native)) {
    const RelaxedCapture relaxed(stream.context.calls);
    return stream.device.budget.free(holding, stream.native);
  }
  const Scope scope(stream.context);
  stream.device.budget.free(holding, stream.native);
}

/// The driver refuses in a thread whose current context has ended, and to start another would take hundreds of MiB.
/// A new thread has none, and leaves the caller's as it is.
void free_after_reset(const Driver& calls, CUdeviceptr address) noexcept {
  if (calls.cuMemFree(address) != CUDA_ERROR_CONTEXT_IS_DESTROYED) return;
  try {
    std::thread(calls.cuMemFree, address).join();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a destructor can do no more
  }
}

enum class Direction { to_device, to_host };

void copy(const tallymem_buffer* buffer, const void* host, std::size_t bytes, std::size_t offset, Direction direction) {
  const Holding& holding = living(buffer).holding;
  require(offset <= holding.bytes && bytes <= holding.bytes - offset, "a copy of ", bytes, " bytes from byte ", offset,
          " on is not within a buffer of ", holding.bytes);
  if (bytes == 0) return;
  require(host != nullptr, "the host's side of the copy is null");
  const Scope scope(buffer->stream->context);
  CUdeviceptr to = holding.address + offset;
  auto from = reinterpret_cast<CUdeviceptr>(host);
  if (direction == Direction::to_host) std::swap(to, from);
  TALLYMEM_CALL(cuMemcpyAsync, to, from, bytes, buffer->stream->native);
  TALLYMEM_CALL(cuStreamSynchronize, buffer->stream->native);
}

}  // namespace

int tallymem_buffer_create(tallymem_buffer** buffer, size_t count, size_t element_bytes, tallymem_stream* stream,
                           const char* name, int line) {
  return guarded([&] {
    given(buffer, "buffer") = nullptr;
    const std::size_t bytes = bytes_of(count, element_bytes);
    owned(stream, "stream").context.require_alive("stream");
    std::unique_ptr<tallymem_buffer> made(
        new tallymem_buffer{{Holding::Role::buffer, bytes, name_or_none(name), line}, stream});
    if (bytes != 0) stream->device.allocate(made->holding, stream->context, stream->native);
    tallymem_stream_retain(stream);
    *buffer = made.release();
  });
}

int tallymem_buffer_adopt(tallymem_buffer** buffer, void* data, size_t count, size_t element_bytes,
                          tallymem_stream* stream, const char* name, int line) {
  return guarded([&] {
    given(buffer, "buffer") = nullptr;
    const std::size_t bytes = bytes_of(count, element_bytes);
    owned(stream, "stream").context.require_alive("stream");
    const Scope scope(stream->context);
    const Allocation found = require_device_memory(stream->context, data, bytes, stream->native);
    require(!found.is_managed, "managed memory cannot be adopted, since it cannot be freed in a stream's order");
    require(found.is_freeable, "the data at ", Address{data}, " came from neither cudaMalloc nor a pool");
    // Anything else is likely a piece of another allocator's segment.
    require(found.start == reinterpret_cast<CUdeviceptr>(data) && found.bytes == bytes,
            "only a whole allocation can be adopted, and the ", bytes, " bytes at ", Address{data}, " are part of the ",
            found.bytes, " at ", Address{reinterpret_cast<void*>(found.start)});
    std::unique_ptr<tallymem_buffer> made(
        new tallymem_buffer{{Holding::Role::buffer, bytes, name_or_none(name), line}, stream});
    made->holding.address = found.start;
    if (found.pool == nullptr) made->holding.ends_with = &stream->context;
    stream->device.insist([&] { return text("adopt ", Size{bytes}, " as ", describe(made->holding)); },
                          [&] { stream->device.budget.admit(made->holding); }, &stream->native);
    tallymem_stream_retain(stream);
    *buffer = made.release();
  });
}

int tallymem_buffer_destroy(tallymem_buffer* buffer) {
  if (buffer == nullptr) return TALLYMEM_OK;
  const std::unique_ptr<tallymem_buffer> doomed(buffer);
  tallymem_stream& stream = *buffer->stream;
  if (buffer->holding.address == 0) return tallymem_stream_release(&stream);
  if (stream.context.is_alive()) {
    free_in_order(buffer->holding, stream);
  } else {
    if (buffer->holding.ends_with == nullptr) free_after_reset(stream.context.calls, buffer->holding.address);
    stream.device.budget.dismiss(buffer->holding);
    stream.device.budget.trim();
  }
  return tallymem_stream_release(&stream);
}

int tallymem_buffer_data(const tallymem_buffer* buffer, void** data) {
  return guarded([&] { given(data, "data") = reinterpret_cast<void*>(living(buffer).holding.address); });
}

int tallymem_buffer_stream(const tallymem_buffer* buffer, tallymem_stream** stream) {
  return guarded([&] { given(stream, "stream") = living(buffer).stream; });
}

int tallymem_buffer_move_to(tallymem_buffer* buffer, tallymem_stream* stream) {
  int status = guarded([&] {
    const int own = living(buffer).stream->device.ordinal;
    const int other = owned(stream, "stream").device.ordinal;
    require(own == other, "the buffer is on GPU ", own, ", and the stream on GPU ", other);
  });
  if (status == TALLYMEM_OK) status = tallymem_stream_wait(stream, buffer->stream);
  if (status != TALLYMEM_OK) return status;
  tallymem_stream_retain(stream);
  return tallymem_stream_release(std::exchange(buffer->stream, stream));
}

int tallymem_buffer_zero(tallymem_buffer* buffer) {
  return guarded([&] {
    const Holding& holding = living(buffer).holding;
    const Scope scope(buffer->stream->context);
    if (holding.bytes != 0) TALLYMEM_CALL(cuMemsetD8Async, holding.address, 0, holding.bytes, buffer->stream->native);
  });
}

int tallymem_buffer_copy_from(tallymem_buffer* buffer, const void* host, size_t bytes, size_t offset) {
  return guarded([&] { copy(buffer, host, bytes, offset, Direction::to_device); });
}

int tallymem_buffer_copy_to(const tallymem_buffer* buffer, void* host, size_t bytes, size_t offset) {
  return guarded([&] { copy(buffer, host, bytes, offset, Direction::to_host); });
}
