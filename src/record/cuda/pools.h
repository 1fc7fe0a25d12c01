// The driver's pools that this process uses, whose reserved sizes are read whenever its figure is.
#pragma once

#include "record/cuda/call.h"

namespace tallymem::record::cuda::pools {

/// Where memory of a location is: its space and device.
trace::Acquire located(const CUmemLocation& location);

void add_created(Call& call, const CUmemoryPool* pool, const CUmemPoolProps& properties);

/// Call before the pool is destroyed, after which asking for its size would crash. Tells whether it was known.
bool remove(CUmemoryPool pool);

/// For a pool whose destruction failed.
void restore(CUmemoryPool pool);

/// Describes a block that was just allocated, first recording its pool if that is new to us, as a default pool is.
trace::Acquire describe_block(Call& call, CUdeviceptr block, std::size_t bytes);

/// The key of the pool from which graphs allocate on a device, recording it if it is new.
std::uint64_t graph_pool(Call& call, trace::DeviceId device);

// The stream on which a block was last freed, until the program next waits. Such a block cannot serve another stream
// before the work ahead of it is done.
void set_freeing_stream(CUstream stream);
bool take_freeing_stream();

/// Call for a block whose allocation entered the kernel, before it is recorded.
void note_growth(Call& call, const trace::Acquire& block, CUstream stream);

void write_sizes(Writer& writer);

void forget_parent();

}  // namespace tallymem::record::cuda::pools
