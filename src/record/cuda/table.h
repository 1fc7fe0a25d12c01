// Every driver function that the recorder touches, one row each.
//
//   HOOK(name, suffix, version, handler)
//       The symbol name##suffix, which cuGetProcAddress gives for `name` from `version` on. The driver's own typedef
//       for that pair gives the signature.
//   HOOK_PT(name, suffix, version, mode, since, handler)
//       The same, and its per-thread-stream form name##suffix##mode, which exists from `since` on.
//   QUERY(name, suffix, version)
//       Called by the recorder and not hooked.
#pragma once

// clang-format off
#define TALLYMEM_CUDA_TABLE(HOOK, HOOK_PT, QUERY) \
  HOOK(cuGetProcAddress, , 11030, look_up) \
  HOOK(cuGetProcAddress, _v2, 12000, look_up) \
  \
  HOOK(cuCtxCreate, , 2000, create_context) \
  HOOK(cuCtxCreate, _v2, 3020, create_context) \
  HOOK(cuCtxCreate, _v3, 11040, create_context) \
  HOOK(cuCtxCreate, _v4, 12050, create_context) \
  HOOK(cuCtxDestroy, , 2000, destroy_context) \
  HOOK(cuCtxDestroy, _v2, 4000, destroy_context) \
  HOOK(cuCtxDetach, , 2000, detach_context) \
  HOOK(cuDevicePrimaryCtxRetain, , 7000, retain_primary_context) \
  HOOK(cuDevicePrimaryCtxRelease, , 7000, end_primary_context) \
  HOOK(cuDevicePrimaryCtxRelease, _v2, 11000, end_primary_context) \
  HOOK(cuDevicePrimaryCtxReset, , 7000, end_primary_context) \
  HOOK(cuDevicePrimaryCtxReset, _v2, 11000, end_primary_context) \
  HOOK(cuGreenCtxCreate, , 12040, create_green_context) \
  HOOK(cuGreenCtxDestroy, , 12040, destroy_green_context) \
  HOOK(cuCtxSetLimit, , 3010, set_limit) \
  HOOK(cuCtxEnablePeerAccess, , 4000, measure<Kind::other>) \
  HOOK(cuCtxDisablePeerAccess, , 4000, measure<Kind::other>) \
  \
  HOOK(cuMemAlloc, , 2000, allocate<Kind::plain>) \
  HOOK(cuMemAlloc, _v2, 3020, allocate<Kind::plain>) \
  HOOK(cuMemAllocPitch, , 2000, allocate_pitched) \
  HOOK(cuMemAllocPitch, _v2, 3020, allocate_pitched) \
  HOOK(cuMemAllocManaged, , 6000, allocate<Kind::managed>) \
  HOOK(cuMemAllocHost, , 2000, allocate<Kind::pinned>) \
  HOOK(cuMemAllocHost, _v2, 3020, allocate<Kind::pinned>) \
  HOOK(cuMemHostAlloc, , 2020, allocate<Kind::pinned>) \
  HOOK(cuMemFree, , 2000, release<Layer::address>) \
  HOOK(cuMemFree, _v2, 3020, release<Layer::address>) \
  HOOK(cuMemFreeHost, , 2000, release<Layer::address>) \
  HOOK(cuMemHostRegister, , 4000, register_host) \
  HOOK(cuMemHostRegister, _v2, 6050, register_host) \
  HOOK(cuMemHostUnregister, , 4000, release<Layer::registration>) \
  \
  HOOK(cuArrayCreate, , 2000, create_array) \
  HOOK(cuArrayCreate, _v2, 3020, create_array) \
  HOOK(cuArray3DCreate, , 2000, create_array) \
  HOOK(cuArray3DCreate, _v2, 3020, create_array) \
  HOOK(cuMipmappedArrayCreate, , 5000, create_array) \
  HOOK(cuArrayDestroy, , 2000, release<Layer::object>) \
  HOOK(cuMipmappedArrayDestroy, , 5000, release<Layer::object>) \
  \
  HOOK_PT(cuMemAllocAsync, , 11020, _ptsz, 11020, allocate_async) \
  HOOK_PT(cuMemAllocFromPoolAsync, , 11020, _ptsz, 11020, allocate_async) \
  HOOK_PT(cuMemFreeAsync, , 11020, _ptsz, 11020, free_async) \
  HOOK(cuMemPoolCreate, , 11020, create_pool) \
  HOOK(cuMemPoolDestroy, , 11020, destroy_pool) \
  HOOK(cuMemPoolTrimTo, , 11020, measure<Kind::rounding>) \
  HOOK(cuMemPoolSetAttribute, , 11020, measure<Kind::rounding>) \
  HOOK(cuMemPoolSetAccess, , 11020, measure<Kind::rounding>) \
  HOOK(cuMemPoolImportFromShareableHandle, , 11020, import_handle<Layer::object>) \
  HOOK(cuMemPoolImportPointer, , 11020, import_pointer) \
  HOOK(cuCtxSynchronize, , 2000, wait) \
  HOOK(cuCtxSynchronize, _v2, 13000, wait) \
  HOOK(cuEventSynchronize, , 2000, wait) \
  HOOK(cuEventQuery, , 2000, measure_frequent<Kind::other>) \
  HOOK_PT(cuStreamSynchronize, , 2000, _ptsz, 7000, wait) \
  HOOK_PT(cuStreamQuery, , 2000, _ptsz, 7000, measure_frequent<Kind::other>) \
  \
  HOOK(cuGraphAddMemAllocNode, , 11040, add_graph_node) \
  HOOK(cuGraphAddNode, , 12020, add_graph_node) \
  HOOK(cuGraphAddNode, _v2, 12030, add_graph_node) \
  HOOK(cuGraphInstantiate, , 10000, instantiate_graph) \
  HOOK(cuGraphInstantiate, _v2, 11000, instantiate_graph) \
  HOOK(cuGraphInstantiateWithFlags, , 11040, instantiate_graph) \
  HOOK_PT(cuGraphInstantiateWithParams, , 12000, _ptsz, 12000, instantiate_graph) \
  HOOK(cuGraphExecUpdate, , 10020, update_graph) \
  HOOK(cuGraphExecUpdate, _v2, 12000, update_graph) \
  HOOK_PT(cuGraphUpload, , 11010, _ptsz, 11010, measure<Kind::graph>) \
  HOOK_PT(cuGraphLaunch, , 10000, _ptsz, 10000, launch_graph) \
  HOOK(cuGraphExecDestroy, , 10000, destroy_graph) \
  HOOK(cuDeviceGraphMemTrim, , 11040, measure<Kind::rounding>) \
  \
  HOOK(cuMemAddressReserve, , 10020, reserve_addresses) \
  HOOK(cuMemAddressFree, , 10020, release<Layer::reservation>) \
  HOOK(cuMemCreate, , 10020, create_physical) \
  HOOK(cuMemRetainAllocationHandle, , 11000, retain_physical) \
  HOOK(cuMemRelease, , 10020, release_physical) \
  HOOK(cuMemMap, , 10020, map_physical) \
  HOOK(cuMemUnmap, , 10020, unmap_physical) \
  HOOK(cuMemSetAccess, , 10020, measure<Kind::rounding>) \
  HOOK_PT(cuMemMapArrayAsync, , 11010, _ptsz, 11010, measure<Kind::other>) \
  HOOK(cuMemExportToShareableHandle, , 10020, export_physical) \
  HOOK(cuMemImportFromShareableHandle, , 10020, import_physical) \
  HOOK(cuMulticastCreate, , 12010, import_handle<Layer::handle>) \
  HOOK(cuMulticastBindMem, , 12010, measure<Kind::other>) \
  HOOK(cuMulticastBindAddr, , 12010, measure<Kind::other>) \
  HOOK(cuMulticastUnbind, , 12010, measure<Kind::other>) \
  \
  HOOK(cuIpcGetMemHandle, , 4010, export_pointer) \
  HOOK(cuIpcOpenMemHandle, , 4010, import_pointer) \
  HOOK(cuIpcOpenMemHandle, _v2, 11000, import_pointer) \
  HOOK(cuIpcCloseMemHandle, , 4010, release<Layer::address>) \
  HOOK(cuExternalMemoryGetMappedBuffer, , 10000, import_pointer) \
  \
  HOOK(cuStreamCreate, , 2000, create_object<Kind::stream>) \
  HOOK(cuStreamCreateWithPriority, , 5050, create_object<Kind::stream>) \
  HOOK(cuGreenCtxStreamCreate, , 12050, create_object<Kind::stream>) \
  HOOK(cuStreamDestroy, , 2000, destroy_object<Kind::stream>) \
  HOOK(cuStreamDestroy, _v2, 4000, destroy_object<Kind::stream>) \
  HOOK(cuEventCreate, , 2000, create_object<Kind::event>) \
  HOOK(cuEventDestroy, , 2000, destroy_object<Kind::event>) \
  HOOK(cuEventDestroy, _v2, 4000, destroy_object<Kind::event>) \
  \
  HOOK(cuModuleLoad, , 2000, create_object<Kind::module>) \
  HOOK(cuModuleLoadData, , 2000, create_object<Kind::module>) \
  HOOK(cuModuleLoadDataEx, , 2010, create_object<Kind::module>) \
  HOOK(cuModuleLoadFatBinary, , 2000, create_object<Kind::module>) \
  HOOK(cuModuleUnload, , 2000, destroy_object<Kind::module>) \
  HOOK(cuModuleGetFunction, , 2000, measure<Kind::module>) \
  HOOK(cuModuleGetGlobal, , 2000, measure<Kind::module>) \
  HOOK(cuModuleGetGlobal, _v2, 3020, measure<Kind::module>) \
  HOOK(cuLibraryLoadData, , 12000, load_library) \
  HOOK(cuLibraryLoadFromFile, , 12000, load_library) \
  HOOK(cuLibraryUnload, , 12000, destroy_object<Kind::module>) \
  HOOK(cuLibraryGetModule, , 12000, measure<Kind::module>) \
  HOOK(cuLibraryGetGlobal, , 12000, measure<Kind::module>) \
  HOOK(cuLibraryGetManaged, , 12000, measure<Kind::module>) \
  HOOK(cuLibraryGetUnifiedFunction, , 12000, measure<Kind::module>) \
  HOOK(cuFuncLoad, , 12040, measure<Kind::module>) \
  HOOK(cuLibraryGetKernel, , 12000, measure_frequent<Kind::module>) \
  HOOK(cuKernelGetFunction, , 12000, measure_frequent<Kind::module>) \
  HOOK(cuKernelGetAttribute, , 12000, measure_frequent<Kind::module>) \
  HOOK(cuKernelSetAttribute, , 12000, measure_frequent<Kind::module>) \
  HOOK(cuFuncGetAttribute, , 2020, measure_frequent<Kind::module>) \
  HOOK(cuFuncSetAttribute, , 9000, measure_frequent<Kind::module>) \
  HOOK(cuFuncSetCacheConfig, , 3000, measure_frequent<Kind::module>) \
  HOOK(cuOccupancyMaxActiveBlocksPerMultiprocessor, , 6050, measure_frequent<Kind::module>) \
  HOOK(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, , 7000, measure_frequent<Kind::module>) \
  HOOK(cuOccupancyMaxPotentialBlockSize, , 6050, measure_frequent<Kind::module>) \
  HOOK(cuOccupancyMaxPotentialBlockSizeWithFlags, , 7000, measure_frequent<Kind::module>) \
  HOOK(cuOccupancyMaxActiveClusters, , 11070, measure_frequent<Kind::module>) \
  HOOK(cuGraphAddKernelNode, , 10000, measure_frequent<Kind::module>) \
  HOOK(cuGraphAddKernelNode, _v2, 12000, measure_frequent<Kind::module>) \
  \
  HOOK_PT(cuLaunchKernel, , 4000, _ptsz, 7000, launch_kernel<0>) \
  HOOK_PT(cuLaunchKernelEx, , 11060, _ptsz, 11060, launch_kernel<1>) \
  HOOK_PT(cuLaunchCooperativeKernel, , 9000, _ptsz, 9000, launch_kernel<0>) \
  HOOK_PT(cuMemcpy, , 4000, _ptds, 7000, copy_to_device) \
  HOOK_PT(cuMemcpyAsync, , 4000, _ptsz, 7000, copy_to_device) \
  HOOK_PT(cuMemcpyHtoD, _v2, 3020, _ptds, 7000, copy_to_device) \
  HOOK_PT(cuMemcpyHtoDAsync, _v2, 3020, _ptsz, 7000, copy_to_device) \
  HOOK_PT(cuMemcpyHtoA, _v2, 3020, _ptds, 7000, copy_to_array) \
  HOOK_PT(cuMemcpyHtoAAsync, _v2, 3020, _ptsz, 7000, copy_to_array) \
  HOOK_PT(cuMemcpy2D, _v2, 3020, _ptds, 7000, copy_rows) \
  HOOK_PT(cuMemcpy2DUnaligned, _v2, 3020, _ptds, 7000, copy_rows) \
  HOOK_PT(cuMemcpy2DAsync, _v2, 3020, _ptsz, 7000, copy_rows) \
  HOOK_PT(cuMemcpy3D, _v2, 3020, _ptds, 7000, copy_rows) \
  HOOK_PT(cuMemcpy3DAsync, _v2, 3020, _ptsz, 7000, copy_rows) \
  HOOK_PT(cuMemcpy3DPeer, , 4000, _ptds, 7000, copy_rows) \
  HOOK_PT(cuMemcpy3DPeerAsync, , 4000, _ptsz, 7000, copy_rows) \
  HOOK_PT(cuMemcpyBatchAsync, , 12080, _ptsz, 12080, copy_batch) \
  HOOK_PT(cuMemcpyBatchAsync, _v2, 13000, _ptsz, 13000, copy_batch) \
  HOOK_PT(cuMemcpy3DBatchAsync, , 12080, _ptsz, 12080, copy_unread) \
  HOOK_PT(cuMemcpy3DBatchAsync, _v2, 13000, _ptsz, 13000, copy_unread) \
  HOOK_PT(cuStreamWriteValue64, , 9000, _ptsz, 9000, write_value) \
  HOOK_PT(cuStreamWriteValue64, _v2, 11070, _ptsz, 11070, write_value) \
  HOOK_PT(cuStreamBatchMemOp, , 8000, _ptsz, 8000, write_values) \
  HOOK_PT(cuStreamBatchMemOp, _v2, 11070, _ptsz, 11070, write_values) \
  HOOK(cuTexObjectCreate, , 5000, create_texture) \
  \
  QUERY(cuGetErrorName, , 6000) \
  QUERY(cuDriverGetVersion, , 2020) \
  QUERY(cuFuncGetName, , 12030) \
  QUERY(cuKernelGetName, , 12030) \
  QUERY(cuFuncGetParamInfo, , 12040) \
  QUERY(cuKernelGetParamInfo, , 12040) \
  QUERY(cuDeviceGetName, , 2000) \
  QUERY(cuDeviceGetUuid, _v2, 11040) \
  QUERY(cuDeviceTotalMem, _v2, 3020) \
  QUERY(cuDevicePrimaryCtxGetState, , 7000) \
  QUERY(cuDeviceGetGraphMemAttribute, , 11040) \
  QUERY(cuCtxGetCurrent, , 4000) \
  QUERY(cuCtxGetDevice, , 2000) \
  QUERY(cuCtxGetLimit, , 3010) \
  QUERY(cuPointerGetAttribute, , 4000) \
  QUERY(cuMemGetAddressRange, _v2, 3020) \
  QUERY(cuMemPoolGetAttribute, , 11020) \
  QUERY(cuStreamIsCapturing, , 10000) \
  QUERY(cuThreadExchangeStreamCaptureMode, , 10010) \
  QUERY(cuGraphGetNodes, , 10000) \
  QUERY(cuGraphNodeGetType, , 10000) \
  QUERY(cuGraphChildGraphNodeGetGraph, , 10000) \
  QUERY(cuGraphMemAllocNodeGetParams, , 11040) \
  QUERY(cuGraphMemFreeNodeGetParams, , 11040)
// clang-format on
