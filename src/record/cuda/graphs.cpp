#include "record/cuda/graphs.h"

#include <mutex>

#include "record/core/vector.h"
#include "record/cuda/pools.h"

namespace tallymem::record::cuda::graphs {
namespace {

constexpr int max_nesting = 32;

struct Plan {
  CUdeviceptr address;
  trace::StackId stack;
  trace::NameId call;
};

struct Step {
  std::uint64_t executable;
  bool allocates;
  trace::Acquire block;
};

Mutex mutex;
std::atomic<bool> any_plan;
constinit Vector<Plan> plans;  // by address
constinit Vector<Step> steps;  // by executable, then in the order in which their nodes were made

auto steps_of(CUgraphExec executable) {
  return std::ranges::equal_range(steps, key_of(executable), {}, &Step::executable);
}

void add_step(CUgraphExec executable, bool allocates, trace::Acquire block) {
  const std::lock_guard lock(mutex);
  if (const Plan* plan = std::ranges::lower_bound(plans, block.key, {}, &Plan::address);
      plan != plans.end() && plan->address == block.key) {
    block.stack = plan->stack;
    block.call = plan->call;
  }
  if (!steps.insert(steps_of(executable).end(), {key_of(executable), allocates, block})) record_gap();
}

void read_graph(Call& call, CUgraphExec executable, CUgraph graph, int nesting);

void read_node(Call& call, CUgraphExec executable, CUgraphNode node, int nesting) {
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
  driver::cuGraphNodeGetType(node, &type);
  CUDA_MEM_ALLOC_NODE_PARAMS_v1 allocation{};
  CUdeviceptr freed = 0;
  CUgraph child = nullptr;
  if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC && driver::cuGraphMemAllocNodeGetParams(node, &allocation) == CUDA_SUCCESS) {
    trace::Acquire block = pools::located(allocation.poolProps.location);
    block.key = allocation.dptr;
    block.bytes = allocation.bytesize;
    block.kind = Kind::graph_block;
    if (block.device != trace::DeviceId::none) block.parent = pools::graph_pool(call, block.device);
    add_step(executable, true, block);
  } else if (type == CU_GRAPH_NODE_TYPE_MEM_FREE && driver::cuGraphMemFreeNodeGetParams(node, &freed) == CUDA_SUCCESS) {
    add_step(executable, false, {.key = freed});
  } else if (type == CU_GRAPH_NODE_TYPE_GRAPH && driver::cuGraphChildGraphNodeGetGraph(node, &child) == CUDA_SUCCESS) {
    read_graph(call, executable, child, nesting + 1);
  }
}

void read_graph(Call& call, CUgraphExec executable, CUgraph graph, int nesting) {
  std::size_t room = 0;
  if (driver::cuGraphGetNodes(graph, nullptr, &room) != CUDA_SUCCESS || room == 0) return;
  if (nesting == max_nesting) return record_gap();
  // Through the C library, since the driver writes here and a sanitizer must learn that the addresses are used afresh.
  const KeepErrno keep;
  const std::size_t bytes = room * sizeof(CUgraphNode);
  auto* nodes =
      static_cast<CUgraphNode*>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (nodes == MAP_FAILED) return record_gap();
  if (std::size_t count = room; driver::cuGraphGetNodes(graph, nodes, &count) == CUDA_SUCCESS) {
    for (CUgraphNode node : std::span(nodes, std::min(count, room))) read_node(call, executable, node, nesting);
  }
  munmap(nodes, bytes);
}

}  // namespace

void plan_allocation(Call& call, CUdeviceptr address) {
  const Plan plan{address, call.stack(), call.name()};
  const std::lock_guard lock(mutex);
  any_plan = true;
  Plan* place = std::ranges::lower_bound(plans, address, {}, &Plan::address);
  if (place != plans.end() && place->address == address) {
    *place = plan;
  } else {
    static_cast<void>(plans.insert(place, plan));  // without it, the launch is the site
  }
}

void read_nodes(Call& call, CUgraphExec executable, CUgraph graph) {
  if (!any_plan) return;
  remove(executable);
  const RelaxedCapture relaxed;
  read_graph(call, executable, graph, 0);
}

void record_launch(Call& call, CUgraphExec executable) {
  if (!any_plan.load(std::memory_order_relaxed)) return;
  const std::lock_guard lock(mutex);
  for (const Step& step : steps_of(executable)) {
    if (step.allocates) {
      call.acquire(step.block);
    } else {
      call.release(Layer::address, step.block.key);
    }
  }
}

void remove(CUgraphExec executable) {
  if (!any_plan) return;
  const std::lock_guard lock(mutex);
  const auto found = steps_of(executable);
  steps.erase(found.begin(), found.end());
}

void forget_parent() {
  mutex.reset();
  plans.clear();
  steps.clear();
}

}  // namespace tallymem::record::cuda::graphs
