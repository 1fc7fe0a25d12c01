// Handlers for stream-ordered allocations, their pools, and graphs.
#pragma once

#include "record/cuda/graphs.h"
#include "record/cuda/handlers/objects.h"
#include "record/cuda/pools.h"

namespace tallymem::record::cuda {

constexpr auto allocate_async = [](Call& call, const auto& real, CUdeviceptr* pointer, std::size_t bytes,
                                   auto... rest) {
  call.ask(bytes);
  call.watch(pointer);
  if (call.run(Kind::rounding, real) != CUDA_SUCCESS) {
    call.refuse({.bytes = bytes, .device = call.place().device});
  } else if (pointer != nullptr && *pointer != 0) {
    if (call.is_captured(last_of(rest...))) {
      graphs::plan_allocation(call, *pointer);
    } else {
      const trace::Acquire block = pools::describe_block(call, *pointer, bytes);
      if (flight.measured != 0) pools::note_growth(call, block, last_of(rest...));
      call.acquire(block, pointer);
    }
  }
  return call.result();
};

constexpr auto free_async = [](Call& call, const auto& real, CUdeviceptr pointer, CUstream stream) {
  if (pointer == 0 || call.is_captured(stream)) return call.run_frequent(Kind::rounding, real);
  pools::set_freeing_stream(stream);
  return call.run_release(Kind::rounding, Layer::address, pointer, real);
};

constexpr auto create_pool = [](Call& call, const auto& real, CUmemoryPool* pool, const CUmemPoolProps* properties) {
  if (call.run(Kind::rounding, real) == CUDA_SUCCESS) pools::add_created(call, pool, *properties);
  return call.result();
};

constexpr auto destroy_pool = [](Call& call, const auto& real, CUmemoryPool pool) {
  if (pool == nullptr) return call.run_frequent(Kind::rounding, real);
  const bool known = pools::remove(pool);
  if (call.run_release(Kind::rounding, Layer::object, key_of(pool), real) != CUDA_SUCCESS && known)
    pools::restore(pool);
  return call.result();
};

inline CUdeviceptr address_allocated_by(const CUDA_MEM_ALLOC_NODE_PARAMS_v1& node) { return node.dptr; }
inline CUdeviceptr address_allocated_by(const CUgraphNodeParams& node) {
  return node.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC ? node.alloc.dptr : 0;
}

constexpr auto add_graph_node = [](Call& call, const auto& real, auto... arguments) {
  if (call.run_frequent(Kind::graph, real) != CUDA_SUCCESS) return call.result();
  if (const CUdeviceptr address = address_allocated_by(*last_of(arguments...))) graphs::plan_allocation(call, address);
  return CUDA_SUCCESS;
};

constexpr auto instantiate_graph = [](Call& call, const auto& real, CUgraphExec* executable, CUgraph graph, auto...) {
  if (create_object<Kind::graph>(call, real, executable) == CUDA_SUCCESS) graphs::read_nodes(call, *executable, graph);
  return call.result();
};

constexpr auto update_graph = [](Call& call, const auto& real, CUgraphExec executable, CUgraph graph, auto...) {
  if (call.run_frequent(Kind::graph, real) == CUDA_SUCCESS) graphs::read_nodes(call, executable, graph);
  return call.result();
};

constexpr auto launch_graph = [](Call& call, const auto& real, CUgraphExec executable, CUstream) {
  count_launch();
  if (scan::devices::has_unsent()) scan::devices::note_unread_use();
  if (call.run_frequent(Kind::graph, real) == CUDA_SUCCESS) graphs::record_launch(call, executable);
  return call.result();
};

constexpr auto destroy_graph = [](Call& call, const auto& real, CUgraphExec executable) {
  graphs::remove(executable);
  return destroy_object<Kind::graph>(call, real, executable);
};

}  // namespace tallymem::record::cuda
