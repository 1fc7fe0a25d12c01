#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "model.h"

using namespace test_driver;

struct CUmemPoolHandle_st {
  int device = 0;
  std::int64_t reserved = 0;
  std::int64_t used = 0;
  std::int64_t waiting = 0;
  bool destroyed = false;
};

struct CUgraphNode_st {
  CUgraphNodeType type;
  CUdeviceptr address;
  std::size_t bytes;
};

struct CUgraph_st {
  std::vector<CUgraphNode> nodes;
};

namespace {

CUmemPoolHandle_st default_pools[devices] = {{0}, {1}};
CUmemPoolHandle_st graph_pools[devices] = {{0}, {1}};
auto& pools = *new std::set<CUmemoryPool>{&default_pools[0], &default_pools[1]};
auto& blocks = *new std::map<CUdeviceptr, std::pair<CUmemoryPool, std::int64_t>>;

CUstream captured_stream;
CUgraph capture;
bool capture_spoiled;
thread_local CUstreamCaptureMode capture_mode;

bool resize(CUmemoryPool pool, std::int64_t needed) {
  const std::int64_t growth = round_up(needed, pool_step) - pool->reserved;
  if (growth != 0 && !take(pool->device, growth)) return false;
  pool->reserved += growth;
  return true;
}

bool add_block(CUmemoryPool pool, CUdeviceptr address, std::size_t bytes) {
  const auto size = static_cast<std::int64_t>(bytes);
  if (bytes > capacity || !resize(pool, std::max(pool->reserved, pool->used + pool->waiting + size))) return false;
  pool->used += size;
  blocks[address] = {pool, size};
  return true;
}

CUdeviceptr add_node(CUgraph graph, CUgraphNodeType type, CUdeviceptr address, std::size_t bytes) {
  graph->nodes.push_back(new CUgraphNode_st{type, address, bytes});
  return address;
}

CUstream per_thread(CUstream stream) { return stream == nullptr ? CU_STREAM_PER_THREAD : stream; }
bool is_captured(CUstream stream) { return capture != nullptr && stream == captured_stream; }

}  // namespace

bool test_driver::free_block(CUdeviceptr address) {
  const auto found = blocks.find(address);
  if (found == blocks.end()) return false;
  const auto [pool, size] = found->second;
  blocks.erase(found);
  pool->used -= size;
  if (pool->destroyed && pool->used == 0) resize(pool, 0);
  return true;
}

CUresult test_driver::unsafe_during_capture() {
  if (capture == nullptr || capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return CUDA_SUCCESS;
  capture_spoiled = true;
  return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

extern "C" {

void test_driver_set_waiting(CUmemoryPool pool, std::int64_t bytes) { pool->waiting = bytes; }

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* pointer, std::size_t bytes, CUmemoryPool pool, CUstream stream) {
  const Lock lock(mutex);
  if (pointer == nullptr || pool == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *pointer = bytes == 0 ? 0 : new_address(std::min<std::size_t>(bytes, capacity));
  if (is_captured(stream)) add_node(capture, CU_GRAPH_NODE_TYPE_MEM_ALLOC, *pointer, bytes);
  return is_captured(stream) || add_block(pool, *pointer, bytes) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}
CUresult cuMemAllocFromPoolAsync_ptsz(CUdeviceptr* pointer, std::size_t bytes, CUmemoryPool pool, CUstream stream) {
  return cuMemAllocFromPoolAsync(pointer, bytes, pool, per_thread(stream));
}
CUresult cuMemAllocAsync(CUdeviceptr* pointer, std::size_t bytes, CUstream stream) {
  return cuMemAllocFromPoolAsync(pointer, bytes, &default_pools[current->device], stream);
}
CUresult cuMemAllocAsync_ptsz(CUdeviceptr* pointer, std::size_t bytes, CUstream stream) {
  return cuMemAllocAsync(pointer, bytes, per_thread(stream));
}

CUresult cuMemFreeAsync(CUdeviceptr pointer, CUstream stream) {
  const Lock lock(mutex);
  if (!is_captured(stream)) return cuMemFree_v2(pointer);
  add_node(capture, CU_GRAPH_NODE_TYPE_MEM_FREE, pointer, 0);
  return CUDA_SUCCESS;
}
CUresult cuMemFreeAsync_ptsz(CUdeviceptr pointer, CUstream stream) {
  return cuMemFreeAsync(pointer, per_thread(stream));
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  const Lock lock(mutex);
  if (pool == nullptr || properties == nullptr) return CUDA_ERROR_INVALID_VALUE;
  pools.insert(*pool = new CUmemPoolHandle_st{properties->location.id});
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device) {
  *pool = &default_pools[device];
  return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) {
  const Lock lock(mutex);
  if (pool == nullptr || pool == &default_pools[pool->device]) return CUDA_ERROR_INVALID_VALUE;
  pools.erase(pool);
  pool->destroyed = true;
  if (pool->used == 0) resize(pool, 0);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute, void* value) {
  const Lock lock(mutex);
  if (pool->destroyed) std::abort();  // the real driver would read freed memory
  *static_cast<cuuint64_t*>(value) = pool->reserved;
  return unsafe_during_capture();
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr pointer) {
  const Lock lock(mutex);
  CUmemoryPool pool = blocks.at(pointer).first;
  if (attribute == CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE) *static_cast<CUmemoryPool*>(value) = pool;
  if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) *static_cast<int*>(value) = pool->device;
  return CUDA_SUCCESS;
}

/// A kernel's handle is the size of its stack.
CUresult cuLaunchKernel(CUfunction kernel, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                        CUstream, void** arguments, void**) {
  if (arguments != nullptr && arguments[0] != nullptr) static_cast<void>(*static_cast<volatile char*>(arguments[0]));
  current->stack_limit = std::max(current->stack_limit, reinterpret_cast<std::size_t>(kernel));
  return hidden_work();
}

/// Every kernel has one parameter, which may be an address.
CUresult cuFuncGetParamInfo(CUfunction, std::size_t index, std::size_t* offset, std::size_t* size) {
  *offset = 0;
  *size = sizeof(CUdeviceptr);
  return index == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuCtxSynchronize() {
  const Lock lock(mutex);
  for (CUmemoryPool pool : pools) resize(pool, pool->used);
  return hidden_work();
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode) {
  captured_stream = stream;
  capture = new CUgraph_st;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream, CUgraph* graph) {
  *graph = std::exchange(capture, nullptr);
  return std::exchange(capture_spoiled, false) ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  *status = is_captured(stream) ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return CUDA_SUCCESS;
}

CUresult cuGraphCreate(CUgraph* graph, unsigned) {
  *graph = new CUgraph_st;
  return CUDA_SUCCESS;
}

CUresult cuGraphAddMemAllocNode(CUgraphNode*, CUgraph graph, const CUgraphNode*, std::size_t,
                                CUDA_MEM_ALLOC_NODE_PARAMS* node) {
  if (node == nullptr) return CUDA_ERROR_INVALID_VALUE;
  node->dptr = add_node(graph, CU_GRAPH_NODE_TYPE_MEM_ALLOC, new_address(node->bytesize), node->bytesize);
  return CUDA_SUCCESS;
}

CUresult cuGraphAddNode(CUgraphNode*, CUgraph graph, const CUgraphNode*, std::size_t, CUgraphNodeParams* node) {
  if (node == nullptr) return CUDA_ERROR_INVALID_VALUE;
  if (node->type == CU_GRAPH_NODE_TYPE_GRAPH) {
    add_node(graph, node->type, reinterpret_cast<CUdeviceptr>(node->graph.graph), 0);
  } else {
    node->alloc.dptr = add_node(graph, node->type, new_address(node->alloc.bytesize), node->alloc.bytesize);
  }
  return CUDA_SUCCESS;
}
CUresult cuGraphAddNode_v2(CUgraphNode* made, CUgraph graph, const CUgraphNode*, const CUgraphEdgeData*, std::size_t,
                           CUgraphNodeParams* node) {
  return cuGraphAddNode(made, graph, nullptr, 0, node);
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, std::size_t* count) {
  if (nodes != nullptr) std::ranges::copy(graph->nodes, nodes);
  *count = graph->nodes.size();
  return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  *type = node->type;
  return CUDA_SUCCESS;
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph* graph) {
  *graph = reinterpret_cast<CUgraph>(node->address);
  return CUDA_SUCCESS;
}

CUresult cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS* parameters) {
  *parameters = {.poolProps = {.location = {CU_MEM_LOCATION_TYPE_DEVICE, current->device}},
                 .bytesize = node->bytes,
                 .dptr = node->address};
  return CUDA_SUCCESS;
}

CUresult cuGraphMemFreeNodeGetParams(CUgraphNode node, CUdeviceptr* address) {
  *address = node->address;
  return CUDA_SUCCESS;
}

/// An executable is a copy of its graph.
CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  if (executable == nullptr || graph == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *executable = reinterpret_cast<CUgraphExec>(new CUgraph_st(*graph));
  return hidden_work();
}
CUresult cuGraphInstantiate(CUgraphExec* executable, CUgraph graph, CUgraphNode*, char*, std::size_t) {
  return cuGraphInstantiateWithFlags(executable, graph, 0);
}
CUresult cuGraphInstantiate_v2(CUgraphExec* executable, CUgraph graph, CUgraphNode*, char*, std::size_t) {
  return cuGraphInstantiateWithFlags(executable, graph, 0);
}
CUresult cuGraphInstantiateWithParams(CUgraphExec* executable, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS*) {
  return cuGraphInstantiateWithFlags(executable, graph, 0);
}
CUresult cuGraphInstantiateWithParams_ptsz(CUgraphExec* executable, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS*) {
  return cuGraphInstantiateWithFlags(executable, graph, 0);
}

CUresult cuGraphExecUpdate(CUgraphExec executable, CUgraph graph, CUgraphNode*, CUgraphExecUpdateResult*) {
  if (executable == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *reinterpret_cast<CUgraph>(executable) = *graph;
  return CUDA_SUCCESS;
}
CUresult cuGraphExecUpdate_v2(CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo*) {
  return cuGraphExecUpdate(executable, graph, nullptr, nullptr);
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  const Lock lock(mutex);
  if (executable == nullptr) return CUDA_ERROR_INVALID_VALUE;
  for (CUgraphNode node : reinterpret_cast<CUgraph>(executable)->nodes) {
    if (node->type == CU_GRAPH_NODE_TYPE_GRAPH) cuGraphLaunch(reinterpret_cast<CUgraphExec>(node->address), stream);
    free_block(node->address);
    if (node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
      add_block(&graph_pools[current->device], node->address, node->bytes);
  }
  return hidden_work();
}
CUresult cuGraphLaunch_ptsz(CUgraphExec executable, CUstream stream) { return cuGraphLaunch(executable, stream); }

CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute, void* value) {
  return cuMemPoolGetAttribute(&graph_pools[device], {}, value);
}

CUresult cuDeviceGraphMemTrim(CUdevice device) {
  const Lock lock(mutex);
  resize(&graph_pools[device], graph_pools[device].used);
  return hidden_work();
}
}
