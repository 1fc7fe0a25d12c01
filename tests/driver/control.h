// How a test steers the test driver, which stands in for libcuda and NVML where there is no GPU.
//
//   TEST_GPU=FILE        the state of its two devices, shared between processes (required)
//   TEST_NVML=...        host-pids: list other ids, as in a container. no-figures: as under WSL. broken: fail to start
//   TEST_DRIVER=...      no-ioctl: never enter the kernel. private-addresses: cuGetProcAddress gives no exported
//   address
#pragma once

#include <cstddef>
#include <cstdint>

constexpr std::int64_t MiB = 1 << 20;

namespace test_driver {
constexpr int devices = 2;
constexpr std::int64_t capacity = 16384 * MiB;
constexpr std::int64_t used_by_others = 700 * MiB;
constexpr std::int64_t context_bytes = 300 * MiB;
constexpr std::int64_t page_bytes = 2 * MiB;
constexpr std::int64_t pool_step = 32 * MiB;
/// cuGetProcAddress answers for this version with a function that no table has.
constexpr int future_version = 99000;
}  // namespace test_driver

extern "C" {
/// This thread's next call that allocates nothing takes this much, or gives it back, and then calls `meanwhile`.
void test_driver_take_in_next_call(std::int64_t bytes, void (*meanwhile)() = nullptr);
/// Takes memory, or gives it back, in a call that has no hook.
void test_driver_take_privately(std::int64_t bytes);
/// Takes memory without entering the kernel, and waits until no earlier reading of the figure would be used again.
void test_driver_take_unseen(std::int64_t bytes);
/// As after a kernel's illegal access: releases, launches and waits fail from now on.
void test_driver_poison();
/// The same calls fail with CUDA_ERROR_UNKNOWN.
void test_driver_break();
/// This much that was freed into the pool is behind queued work, and serves no request.
void test_driver_set_waiting(struct CUmemPoolHandle_st* pool, std::int64_t bytes);
/// Calls `function` within the next query for the current device, which the recorder makes while it is busy.
void test_driver_interrupt_next_query(void (*function)());
/// What the last call that is not modelled was given.
const std::uint64_t* test_driver_last_arguments();
/// Allocates through the driver's own lazy binding of cuMemAlloc.
void test_driver_call_itself();
}
