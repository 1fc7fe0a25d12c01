#include <algorithm>
#include <map>
#include <vector>

#include "model.h"

using namespace test_driver;

namespace {

/// Small allocations share a page, in slots, and a freed slot is the next to be used.
struct Page {
  CUcontext context;
  CUdeviceptr start;
  std::vector<CUdeviceptr> free;
};
constexpr std::int64_t slot_bytes = 64 << 10;

struct Allocation {
  CUcontext context;
  std::int64_t on_device;
  std::size_t bytes;
  int users = 1;
};

// Never destroyed: tests call the driver from their own destructors.
auto& allocations = *new std::map<CUdeviceptr, Allocation>;
auto& pages = *new std::vector<Page>;

CUdeviceptr take_slot() {
  auto page = std::ranges::find_if(pages, [](const Page& any) { return any.context == current && !any.free.empty(); });
  if (page == pages.end()) {
    if (!take(current, page_bytes)) return 0;
    page = pages.insert(page, {current, new_address(page_bytes)});
    for (std::int64_t offset = page_bytes - slot_bytes; offset >= 0; offset -= slot_bytes)
      page->free.push_back(page->start + offset);
  }
  const CUdeviceptr address = page->free.back();
  page->free.pop_back();
  return address;
}

void return_slot(CUdeviceptr address) {
  const auto page = std::ranges::find_if(pages, [=](const Page& any) { return address - any.start < page_bytes; });
  if (page == pages.end()) return enter_kernel();
  page->free.push_back(address);
  if (std::ssize(page->free) < page_bytes / slot_bytes) return;
  take(page->context, -page_bytes);
  pages.erase(page);
}

enum class Where { device, elsewhere };

template <class Pointer>
CUresult allocate(Pointer* pointer, std::size_t bytes, Where where) {
  const Lock lock(mutex);
  if (current == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  if (pointer == nullptr || bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  if (bytes > capacity) return CUDA_ERROR_OUT_OF_MEMORY;
  const bool is_small = where == Where::device && bytes <= slot_bytes;
  const std::int64_t on_device =
      is_small || where == Where::elsewhere ? 0 : round_up(static_cast<std::int64_t>(bytes), page_bytes);
  const CUdeviceptr address = is_small                   ? take_slot()
                              : take(current, on_device) ? new_address(bytes, sizeof(Pointer) == 4)
                                                         : 0;
  if (address == 0) return CUDA_ERROR_OUT_OF_MEMORY;
  allocations[address] = {current, on_device, bytes};
  *pointer = (Pointer)address;
  return CUDA_SUCCESS;
}

template <class Pointer>
CUresult release(Pointer pointer) {
  const Lock lock(mutex);
  if (lasting_error != CUDA_SUCCESS) return lasting_error;
  const auto address = (CUdeviceptr)pointer;
  const auto found = allocations.find(address);
  if (found == allocations.end()) return address == 0 || free_block(address) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
  if (--found->second.users != 0) return CUDA_SUCCESS;
  if (found->second.on_device != 0) {
    take(found->second.context, -found->second.on_device);
  } else {
    return_slot(address);
  }
  allocations.erase(found);
  return CUDA_SUCCESS;
}

template <class Pointer, class Size>
CUresult allocate_pitched(Pointer* pointer, Size* pitch, Size width, Size height) {
  if (pitch == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *pitch = static_cast<Size>(round_up(static_cast<std::int64_t>(width), 512));
  return allocate(pointer, *pitch * height, Where::device);
}

/// Elements are floats.
template <class Array, class Shape>
CUresult create_array(Array* array, const Shape* shape, std::size_t layers) {
  return shape == nullptr ? CUDA_ERROR_INVALID_VALUE
                          : allocate(array, layers * shape->Width * shape->Height * 4, Where::device);
}

}  // namespace

void test_driver::forget_allocations_of(CUcontext context) {
  std::erase_if(allocations, [=](const auto& entry) { return entry.second.context == context; });
  std::erase_if(pages, [=](const Page& page) { return page.context == context; });
}

extern "C" {

CUresult cuMemAlloc(CUdeviceptr_v1* pointer, unsigned bytes) { return allocate(pointer, bytes, Where::device); }
CUresult cuMemAlloc_v2(CUdeviceptr* pointer, std::size_t bytes) { return allocate(pointer, bytes, Where::device); }
CUresult cuMemAllocPitch(CUdeviceptr_v1* pointer, unsigned* pitch, unsigned width, unsigned height, unsigned) {
  return allocate_pitched(pointer, pitch, width, height);
}
CUresult cuMemAllocPitch_v2(CUdeviceptr* pointer, std::size_t* pitch, std::size_t width, std::size_t height, unsigned) {
  return allocate_pitched(pointer, pitch, width, height);
}
CUresult cuMemAllocManaged(CUdeviceptr* pointer, std::size_t bytes, unsigned) {
  return allocate(pointer, bytes, Where::elsewhere);
}
CUresult cuMemAllocHost(void** pointer, unsigned bytes) { return allocate(pointer, bytes, Where::elsewhere); }
CUresult cuMemAllocHost_v2(void** pointer, std::size_t bytes) { return allocate(pointer, bytes, Where::elsewhere); }
CUresult cuMemHostAlloc(void** pointer, std::size_t bytes, unsigned) {
  return allocate(pointer, bytes, Where::elsewhere);
}
CUresult cuMemFree(CUdeviceptr_v1 pointer) { return release(pointer); }
CUresult cuMemFree_v2(CUdeviceptr pointer) { return release(pointer); }
CUresult cuMemFreeHost(void* pointer) { return release(pointer); }

CUresult cuArrayCreate(CUarray* array, const CUDA_ARRAY_DESCRIPTOR_v1* shape) { return create_array(array, shape, 1); }
CUresult cuArrayCreate_v2(CUarray* array, const CUDA_ARRAY_DESCRIPTOR* shape) { return create_array(array, shape, 1); }
CUresult cuArray3DCreate(CUarray* array, const CUDA_ARRAY3D_DESCRIPTOR_v1* shape) {
  return create_array(array, shape, shape != nullptr ? shape->Depth : 0);
}
CUresult cuArray3DCreate_v2(CUarray* array, const CUDA_ARRAY3D_DESCRIPTOR* shape) {
  return create_array(array, shape, shape != nullptr ? shape->Depth : 0);
}
CUresult cuMipmappedArrayCreate(CUmipmappedArray* array, const CUDA_ARRAY3D_DESCRIPTOR* shape, unsigned) {
  return create_array(array, shape, 2);
}
CUresult cuArrayDestroy(CUarray array) { return release(array); }
CUresult cuMipmappedArrayDestroy(CUmipmappedArray array) { return release(array); }

/// A handle's first byte is its size in MiB, and its second its identity.
CUresult cuIpcOpenMemHandle(CUdeviceptr* pointer, CUipcMemHandle handle, unsigned) {
  const Lock lock(mutex);
  if (pointer == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *pointer = CUdeviceptr{1} << 46 | static_cast<CUdeviceptr>(handle.reserved[1]) << 32;
  const auto [entry, is_new] =
      allocations.try_emplace(*pointer, Allocation{current, 0, static_cast<std::size_t>(handle.reserved[0] * MiB)});
  if (!is_new) ++entry->second.users;
  return CUDA_SUCCESS;
}
CUresult cuIpcOpenMemHandle_v2(CUdeviceptr* pointer, CUipcMemHandle handle, unsigned flags) {
  return cuIpcOpenMemHandle(pointer, handle, flags);
}
CUresult cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr pointer) {
  const Lock lock(mutex);
  const auto found = allocations.find(pointer);
  if (handle == nullptr || found == allocations.end()) return CUDA_ERROR_INVALID_VALUE;
  *handle = {{static_cast<char>(found->second.bytes / MiB), static_cast<char>(pointer / page_bytes)}};
  return CUDA_SUCCESS;
}
CUresult cuIpcCloseMemHandle(CUdeviceptr pointer) { return release(pointer); }
CUresult cuMemPoolImportPointer(CUdeviceptr* pointer, CUmemoryPool, CUmemPoolPtrExportData*) {
  return allocate(pointer, 3 * MiB, Where::elsewhere);
}
CUresult cuExternalMemoryGetMappedBuffer(CUdeviceptr* pointer, CUexternalMemory,
                                         const CUDA_EXTERNAL_MEMORY_BUFFER_DESC*) {
  return allocate(pointer, 3 * MiB, Where::elsewhere);
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr*, std::size_t* bytes, CUdeviceptr pointer) {
  const Lock lock(mutex);
  *bytes = allocations.at(pointer).bytes;
  return CUDA_SUCCESS;
}
}
