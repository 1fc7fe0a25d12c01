// One program for each hooked function, named after its symbol. It calls the function, checks that the driver got the
// call, and prints what the balance must then hold beside the context: "KIND BYTES" on each line.
#include <unistd.h>

#include <tuple>
#include <utility>

#include "program.h"
#include "record/cuda/table.h"

namespace {

constexpr std::size_t size = 3 * MiB;
constexpr CUmemAllocationHandleType by_descriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

void holds(const char* kind, std::int64_t bytes) { std::printf("%s %ld\n", kind, bytes); }

/// Calls a function with the first arguments given, and zeros for the rest.
template <class... Parameters, class... Given>
CUresult call(CUresult (*function)(Parameters...), Given... given) {
  std::tuple<Parameters...> arguments{};
  [&]<std::size_t... Index>(std::index_sequence<Index...>) {
    ((std::get<Index>(arguments) = (std::tuple_element_t<Index, std::tuple<Parameters...>>)given), ...);
  }(std::index_sequence_for<Given...>());
  return std::apply(function, arguments);
}

/// The type that a function's Nth parameter points to.
template <std::size_t N, class... Parameters>
std::remove_cvref_t<std::remove_pointer_t<std::tuple_element_t<N, std::tuple<Parameters...>>>> pointee(
    CUresult (*)(Parameters...));

/// For a function that the test driver does not model: every argument must arrive, and what it takes be measured.
template <class... Parameters>
void takes_hidden(CUresult (*function)(Parameters...), const char* kind, bool is_modelled) {
  test_driver_take_in_next_call(6 * MiB);
  std::uint64_t number = 0;
  [[maybe_unused]] const auto next = [&] { return is_modelled ? 0 : ++number; };
  OK(std::apply(function, std::tuple<Parameters...>{(Parameters)next()...}));
  for (std::uint64_t index = 0; index < number; ++index)
    EXPECT(static_cast<std::uint32_t>(test_driver_last_arguments()[index]) == index + 1);
  holds(kind, 6 * MiB);
}

void allocates(auto function, const char* kind) {
  decltype(pointee<0>(function)) pointer{};
  EXPECT(call(function, nullptr, size) == CUDA_ERROR_INVALID_VALUE);
  OK(call(function, &pointer, size));
  holds(kind, size);
  if (kind == std::string("plain")) holds("rounding", MiB);
}

void allocates_pitched(auto function) {
  decltype(pointee<0>(function)) pointer{};
  decltype(pointee<1>(function)) pitch{};
  EXPECT(call(function, &pointer, nullptr, 1000, 4096) == CUDA_ERROR_INVALID_VALUE);
  OK(call(function, &pointer, &pitch, 1000, 4096));
  holds("plain", 4 * MiB);
}

void frees(auto function, auto key) {
  OK(call(function));
  OK(call(function, key));
  EXPECT(call(function, key) == CUDA_ERROR_INVALID_VALUE);
}

auto make_array(auto function, unsigned depth) {
  decltype(pointee<0>(function)) array{};
  decltype(pointee<1>(function)) shape{.Width = 1024, .Height = 512, .Format = CU_AD_FORMAT_FLOAT, .NumChannels = 1};
  if constexpr (requires { shape.Depth; }) shape.Depth = depth;
  EXPECT(call(function, &array, nullptr) == CUDA_ERROR_INVALID_VALUE);
  if constexpr (std::is_same_v<decltype(array), CUmipmappedArray>) {
    OK(function(&array, &shape, 2));
  } else {
    OK(function(&array, &shape));
  }
  return array;
}

void creates_array(auto function, unsigned depth, std::int64_t bytes) {
  make_array(function, depth);
  holds("array", bytes);
}

void registers(auto function) {
  OK(function(std::malloc(size), size, 0));
  holds("registered", size);
}

template <class... Parameters>
void creates_context(CUresult (*function)(Parameters...)) {
  CUcontext context = nullptr;
  std::tuple<Parameters...> arguments{};
  std::get<0>(arguments) = &context;
  std::get<sizeof...(Parameters) - 1>(arguments) = 1;
  OK(std::apply(function, arguments));
  holds("context", test_driver::context_bytes);
}

/// The allocation at the end makes the context's end an event within the program, and not its teardown.
void ends_context(const std::function<void(CUcontext)>& end, bool primary) {
  CUcontext context = nullptr;
  OK(primary ? cuDevicePrimaryCtxRetain(&context, 1) : cuCtxCreate_v2(&context, 0, 0));
  OK(cuCtxSetCurrent(context));
  allocate(size);
  end(context);
  use_device();
  allocate(2 * MiB);
  holds("plain", 2 * MiB);
}

void releases_primary(auto function) {
  use_device();
  OK(function(0));  // not the last
  ends_context([=](CUcontext) { OK(function(1)); }, true);
}

CUdeviceptr allocate_async(auto function) {
  CUdeviceptr block = 0;
  if constexpr (requires { function(&block, size, nullptr); }) {
    OK(function(&block, size, nullptr));
  } else {
    OK(function(&block, size, create_pool(), nullptr));
  }
  return block;
}

void allocates_async(auto function) {
  allocate_async(function);
  holds("pool-block", size);
  holds("pool", test_driver::pool_step - size);
}

void frees_async(auto function) {
  frees(function, allocate_async(cuMemAllocAsync));
  holds("pool", test_driver::pool_step);
}

CUgraph new_graph(auto add_node) {
  CUgraph graph = nullptr;
  OK(cuGraphCreate(&graph, 0));
  if constexpr (requires { add_node(nullptr, graph, nullptr, 0, (CUDA_MEM_ALLOC_NODE_PARAMS*)nullptr); }) {
    CUDA_MEM_ALLOC_NODE_PARAMS node{.bytesize = size};
    OK(add_node(nullptr, graph, nullptr, 0, &node));
  } else {
    CUgraphNodeParams node{.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC};
    node.alloc.bytesize = size;
    if constexpr (requires { add_node(nullptr, graph, nullptr, 0, &node); }) {
      OK(add_node(nullptr, graph, nullptr, 0, &node));
    } else {
      OK(add_node(nullptr, graph, nullptr, nullptr, 0, &node));
    }
  }
  return graph;
}

void launches_graph(auto add_node, auto instantiate, auto launch_graph) {
  CUgraphExec executable = nullptr;
  test_driver_take_in_next_call(2 * MiB);
  OK(call(instantiate, &executable, new_graph(add_node)));
  for (int time = 0; time < 2; ++time) OK(launch_graph(executable, nullptr));
  holds("graph", 2 * MiB);
  holds("graph-block", size);
  holds("graph-pool", test_driver::pool_step - size);
}

void adds_node(auto function) { launches_graph(function, cuGraphInstantiateWithFlags, cuGraphLaunch); }
void instantiates(auto function) { launches_graph(cuGraphAddMemAllocNode, function, cuGraphLaunch); }
void launches(auto function) { launches_graph(cuGraphAddMemAllocNode, cuGraphInstantiateWithFlags, function); }

void updates(auto function) {
  CUgraph empty = nullptr;
  CUgraphExec executable = nullptr;
  OK(cuGraphCreate(&empty, 0));
  OK(cuGraphInstantiateWithFlags(&executable, empty, 0));
  OK(call(function, executable, new_graph(cuGraphAddMemAllocNode)));
  OK(cuGraphLaunch(executable, nullptr));
  holds("graph-block", size);
  holds("graph-pool", test_driver::pool_step - size);
}

CUdeviceptr map(CUmemGenericAllocationHandle handle) {
  static CUdeviceptr next = 1UL << 40;
  OK(cuMemMap(next, 4 * MiB, 0, handle, 0));
  OK(cuMemRelease(handle));
  return std::exchange(next, next + 4 * MiB);
}

void imports_handle(auto function) {
  CUmemGenericAllocationHandle handle = 0;
  OK(call(function, &handle));
  map(handle);
  holds("imported", 4 * MiB);
}

CUdeviceptr open_ipc(auto function) {
  CUdeviceptr pointer = 0;
  OK(function(&pointer, CUipcMemHandle{{3, 1}}, 0));
  return pointer;
}

void imports_pointer(auto function) {
  CUdeviceptr pointer = 0;
  OK(call(function, &pointer));
  holds("imported", size);
}

auto make_object(auto function) {
  decltype(pointee<0>(function)) object{};
  EXPECT(call(function) == CUDA_ERROR_INVALID_VALUE);
  test_driver_take_in_next_call(2 * MiB);
  OK(call(function, &object));
  return object;
}

void creates_object(auto function, const char* kind) {
  make_object(function);
  holds(kind, 2 * MiB);
}

void destroys(auto function, auto object) {
  test_driver_take_in_next_call(-2 * MiB);
  OK(function(object));
}

void looks_up(auto function) {
  void* found = nullptr;
  EXPECT(call(function, "cuMemAlloc", nullptr, 13000) == CUDA_ERROR_INVALID_VALUE);
  OK(call(function, "cuMemAlloc", &found, 13000));
  allocates(reinterpret_cast<PFN_cuMemAlloc_v3020>(found), "plain");
}

// clang-format off
#define PROGRAM(symbol, ...) {#symbol, [] { [[maybe_unused]] const auto f = symbol; __VA_ARGS__; }}

Programs programs_with_events() {
  return {
    PROGRAM(cuGetProcAddress, looks_up(f)),
    PROGRAM(cuGetProcAddress_v2, looks_up(f)),
    PROGRAM(cuCtxCreate, creates_context(f)),
    PROGRAM(cuCtxCreate_v2, creates_context(f)),
    PROGRAM(cuCtxCreate_v3, creates_context(f)),
    PROGRAM(cuCtxCreate_v4, creates_context(f)),
    PROGRAM(cuCtxDestroy, ends_context([=](CUcontext context) { OK(f(context)); }, false)),
    PROGRAM(cuCtxDestroy_v2, ends_context([=](CUcontext context) { OK(f(context)); }, false)),
    PROGRAM(cuCtxDetach, ends_context([=](CUcontext context) { OK(f(context)); }, false)),
    PROGRAM(cuDevicePrimaryCtxRetain, use_device(1); use_device(1); holds("context", test_driver::context_bytes)),
    PROGRAM(cuDevicePrimaryCtxRelease, releases_primary(f)),
    PROGRAM(cuDevicePrimaryCtxRelease_v2, releases_primary(f)),
    PROGRAM(cuDevicePrimaryCtxReset, ends_context([=](CUcontext) { OK(f(1)); }, true)),
    PROGRAM(cuDevicePrimaryCtxReset_v2, ends_context([=](CUcontext) { OK(f(1)); }, true)),
    PROGRAM(cuGreenCtxCreate, CUgreenCtx green = nullptr; OK(f(&green, nullptr, 1, 0)); holds("context", test_driver::context_bytes)),
    PROGRAM(cuGreenCtxDestroy, CUgreenCtx green = nullptr; OK(cuGreenCtxCreate(&green, nullptr, 1, 0)); OK(f(green));
            allocate(2 * MiB); holds("plain", 2 * MiB)),
    PROGRAM(cuCtxSetLimit, test_driver_take_in_next_call(8 * MiB); OK(f(CU_LIMIT_STACK_SIZE, 4096)); holds("kernel-stack", 8 * MiB);
            test_driver_take_in_next_call(2 * MiB); OK(f(CU_LIMIT_MALLOC_HEAP_SIZE, MiB)); holds("limit", 2 * MiB)),
    PROGRAM(cuMemAlloc, allocates(f, "plain")),
    PROGRAM(cuMemAlloc_v2, allocates(f, "plain")),
    PROGRAM(cuMemAllocPitch, allocates_pitched(f)),
    PROGRAM(cuMemAllocPitch_v2, allocates_pitched(f)),
    PROGRAM(cuMemAllocManaged, allocates(f, "managed")),
    PROGRAM(cuMemAllocHost, allocates(f, "pinned")),
    PROGRAM(cuMemAllocHost_v2, allocates(f, "pinned")),
    PROGRAM(cuMemHostAlloc, allocates(f, "pinned")),
    PROGRAM(cuMemFree, CUdeviceptr_v1 pointer = 0; OK(cuMemAlloc(&pointer, size)); frees(f, pointer)),
    PROGRAM(cuMemFree_v2, frees(f, allocate(size))),
    PROGRAM(cuMemFreeHost, void* pointer = nullptr; OK(cuMemHostAlloc(&pointer, size, 0)); frees(f, pointer)),
    PROGRAM(cuMemHostRegister, registers(f)),
    PROGRAM(cuMemHostRegister_v2, registers(f)),
    PROGRAM(cuMemHostUnregister, char byte = 0; OK(cuMemHostRegister_v2(&byte, 1, 0)); OK(f(&byte))),
    PROGRAM(cuArrayCreate, creates_array(f, 0, 2 * MiB)),
    PROGRAM(cuArrayCreate_v2, creates_array(f, 0, 2 * MiB)),
    PROGRAM(cuArray3DCreate, creates_array(f, 3, 6 * MiB)),
    PROGRAM(cuArray3DCreate_v2, creates_array(f, 3, 6 * MiB)),
    PROGRAM(cuMipmappedArrayCreate, creates_array(f, 0, 5 * MiB / 2); holds("rounding", 3 * MiB / 2)),
    PROGRAM(cuArrayDestroy, frees(f, make_array(cuArrayCreate_v2, 0))),
    PROGRAM(cuMipmappedArrayDestroy, frees(f, make_array(cuMipmappedArrayCreate, 0))),
    PROGRAM(cuMemAllocAsync, allocates_async(f)),
    PROGRAM(cuMemAllocAsync_ptsz, allocates_async(f)),
    PROGRAM(cuMemAllocFromPoolAsync, allocates_async(f)),
    PROGRAM(cuMemAllocFromPoolAsync_ptsz, allocates_async(f)),
    PROGRAM(cuMemFreeAsync, frees_async(f)),
    PROGRAM(cuMemFreeAsync_ptsz, frees_async(f)),
    PROGRAM(cuMemPoolCreate, EXPECT(call(f) == CUDA_ERROR_INVALID_VALUE); allocates_async(cuMemAllocFromPoolAsync)),
    PROGRAM(cuMemPoolDestroy, CUmemoryPool pool = create_pool(); CUdeviceptr block = 0;
            OK(cuMemAllocFromPoolAsync(&block, size, pool, nullptr)); OK(f(pool)); allocate(2 * MiB); OK(cuMemFree_v2(block));
            holds("plain", 2 * MiB)),
    PROGRAM(cuMemPoolImportFromShareableHandle, CUmemoryPool pool = nullptr; OK(call(f, &pool))),
    PROGRAM(cuMemPoolImportPointer, imports_pointer(f)),
    PROGRAM(cuExternalMemoryGetMappedBuffer, imports_pointer(f)),
    PROGRAM(cuGraphAddMemAllocNode, adds_node(f)),
    PROGRAM(cuGraphAddNode, adds_node(f)),
    PROGRAM(cuGraphAddNode_v2, adds_node(f)),
    PROGRAM(cuGraphInstantiate, instantiates(f)),
    PROGRAM(cuGraphInstantiate_v2, instantiates(f)),
    PROGRAM(cuGraphInstantiateWithFlags, instantiates(f)),
    PROGRAM(cuGraphInstantiateWithParams, instantiates(f)),
    PROGRAM(cuGraphInstantiateWithParams_ptsz, instantiates(f)),
    PROGRAM(cuGraphExecUpdate, updates(f)),
    PROGRAM(cuGraphExecUpdate_v2, updates(f)),
    PROGRAM(cuGraphLaunch, launches(f)),
    PROGRAM(cuGraphLaunch_ptsz, launches(f)),
    PROGRAM(cuGraphExecDestroy, CUgraphExec executable = nullptr; test_driver_take_in_next_call(2 * MiB);
            OK(cuGraphInstantiateWithFlags(&executable, new_graph(cuGraphAddMemAllocNode), 0)); destroys(f, executable)),
    PROGRAM(cuMemAddressReserve, allocates(f, "reservation")),
    PROGRAM(cuMemAddressFree, CUdeviceptr start = 0; OK(call(cuMemAddressReserve, &start, size)); OK(f(start, size))),
    PROGRAM(cuMemCreate, EXPECT(call(f) == CUDA_ERROR_INVALID_VALUE); create_physical(4 * MiB); holds("physical", 4 * MiB)),
    PROGRAM(cuMemRelease, OK(f(create_physical(4 * MiB)))),
    PROGRAM(cuMemMap, map(create_physical(4 * MiB)); holds("physical", 4 * MiB)),
    PROGRAM(cuMemUnmap, const CUdeviceptr start = map(create_physical(4 * MiB)); map(create_physical(4 * MiB));
            map(create_physical(4 * MiB)); OK(f(start, 8 * MiB)); holds("physical", 4 * MiB)),
    PROGRAM(cuMemRetainAllocationHandle, const CUdeviceptr start = map(create_physical(4 * MiB)); CUmemGenericAllocationHandle handle = 0;
            OK(call(f, &handle, start)); OK(cuMemUnmap(start, 4 * MiB)); holds("physical", 4 * MiB)),
    PROGRAM(cuMemExportToShareableHandle, for (const bool kept : {false, true}) {
              const auto handle = create_physical(4 * MiB); int descriptor = -1;
              OK(f(&descriptor, handle, by_descriptor, 0)); OK(cuMemRelease(handle)); EXPECT(kept || close(descriptor) == 0);
            } holds("descriptor", 4 * MiB)),
    PROGRAM(cuMemImportFromShareableHandle, imports_handle(f)),
    PROGRAM(cuMulticastCreate, imports_handle(f)),
    PROGRAM(cuIpcOpenMemHandle, open_ipc(f); holds("imported", size)),
    PROGRAM(cuIpcOpenMemHandle_v2, open_ipc(f); OK(cuIpcCloseMemHandle(open_ipc(f))); holds("imported", size)),
    PROGRAM(cuIpcCloseMemHandle, frees(f, open_ipc(cuIpcOpenMemHandle_v2))),
    PROGRAM(cuStreamCreate, creates_object(f, "stream")),
    PROGRAM(cuStreamCreateWithPriority, creates_object(f, "stream")),
    PROGRAM(cuGreenCtxStreamCreate, creates_object(f, "stream")),
    PROGRAM(cuStreamDestroy, destroys(f, make_object(cuStreamCreate))),
    PROGRAM(cuStreamDestroy_v2, destroys(f, make_object(cuStreamCreate))),
    PROGRAM(cuEventCreate, creates_object(f, "event")),
    PROGRAM(cuEventDestroy, destroys(f, make_object(cuEventCreate))),
    PROGRAM(cuEventDestroy_v2, destroys(f, make_object(cuEventCreate))),
    PROGRAM(cuLibraryLoadData, creates_object(f, "module")),
    PROGRAM(cuLibraryLoadFromFile, creates_object(f, "module")),
    PROGRAM(cuLibraryUnload, destroys(f, make_object(cuLibraryLoadData))),
    PROGRAM(cuIpcGetMemHandle, CUipcMemHandle handle{}; OK(f(&handle, allocate(4 * MiB))); holds("plain", 4 * MiB)),
    PROGRAM(cuModuleLoad, creates_object(f, "module")),
    PROGRAM(cuModuleLoadData, creates_object(f, "module")),
    PROGRAM(cuModuleLoadDataEx, creates_object(f, "module")),
    PROGRAM(cuModuleLoadFatBinary, creates_object(f, "module")),
    PROGRAM(cuModuleUnload, destroys(f, make_object(cuModuleLoad))),
    PROGRAM(cuLaunchKernel, takes_hidden(f, "module", true); test_driver_take_in_next_call(8 * MiB); OK(launch(4096));
            holds("kernel-stack", 8 * MiB)),
    PROGRAM(cuCtxSynchronize, OK(cuMemFree_v2(allocate_async(cuMemAllocAsync))); takes_hidden(f, "other", true)),
    PROGRAM(cuDeviceGraphMemTrim, takes_hidden(f, "rounding", true)),
  };
}
// clang-format on

/// "measure<Kind::module>" gives "module".
std::string measured_kind(const std::string& handler) {
  const std::size_t start = handler.find("::") + 2;
  return handler.starts_with("launch_kernel") ? "module"
         : handler == "wait"                  ? "other"
         : handler.starts_with("measure")     ? handler.substr(start, handler.size() - start - 1)
                                              : "";
}

bool is_sending(std::string_view handler) {
  return handler.starts_with("copy_") || handler.starts_with("write_value") || handler == "create_texture";
}

template <class... Parameters>
void passes_on(CUresult (*function)(Parameters...)) {
  [&]<std::size_t... Index>(std::index_sequence<Index...>) {
    OK(function((Parameters)(Index + 1)...));
  }(std::index_sequence_for<Parameters...>());
  for (std::uint64_t index = 0; index < sizeof...(Parameters); ++index)
    EXPECT(test_driver_last_arguments()[index] == index + 1);
}

template <class... Parameters>
void add_measured(Programs& programs, const char* symbol, CUresult (*function)(Parameters...), const std::string& kind,
                  bool is_sending) {
  if constexpr ((... && std::is_scalar_v<Parameters>)) {
    if (is_sending) programs.try_emplace(symbol, [=] { passes_on(function); });
    if (!kind.empty()) programs.try_emplace(symbol, [=] { takes_hidden(function, kind.c_str(), false); });
  }
}

}  // namespace

#define HOOK(name, suffix, version, handler) \
  add_measured(programs, #name #suffix, name##suffix, measured_kind(#handler), is_sending(#handler));
#define HOOK_PT(name, suffix, version, mode, since, handler) \
  HOOK(name, suffix, version, handler) HOOK(name, suffix##mode, since, handler)
#define QUERY(...)

int main(int count, char** words) {
  Programs programs = programs_with_events();
  TALLYMEM_CUDA_TABLE(HOOK, HOOK_PT, QUERY)
  if (count > 1) use_device();
  return run_named(programs, count, words);
}
