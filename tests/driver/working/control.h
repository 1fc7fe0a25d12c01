// The working build of the test driver, for libtallymem. Its memory is real, and its streams queue their work and run
// it only when something waits for it, in the order that is least kind to a missing dependency.
#pragma once

#include <cuda.h>

#include <cstddef>

#include "../control.h"

extern "C" {
/// Of the calls that take device memory or make an object, the one after the next `after` and `count - 1` more are
/// refused for lack of memory.
void test_driver_refuse(int after, int count);
/// Ends that, and returns how many were.
int test_driver_refused();
/// The launch after the next `after` fails, or none if that is negative.
void test_driver_fail_launch(int after);

/// How often the host has waited for a stream, an event or the device.
int test_driver_waits();
/// Streams and events that have not been destroyed.
int test_driver_objects();
/// Blocks of device or pinned memory that have not been freed, in the streams' order.
int test_driver_blocks();
/// What this process has taken of a device, as nvidia-smi would show it.
std::int64_t test_driver_figure(int device);

/// For the libraries' stand-ins.
void test_driver_queue(CUstream stream, void (*work)(void*), void* argument);
/// Aborts unless these bytes lie in one allocation that has not been freed, in the streams' order.
void test_driver_touch(const void* start, std::size_t bytes);
}
