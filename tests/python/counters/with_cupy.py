"""Compute a little, print the counters of CuPy's pool as JSON, and end with everything still held.

Usage: with_cupy.py default|async|pinned
"""

import json
import os
import sys

import cupy
import cupyx

MIB = 1 << 20


def compute():
    matrix = cupy.ones((2048, 2048), cupy.float32)
    product = matrix @ matrix
    return matrix, product, cupy.fft.fft2(product)


def fragment():
    """Splits a cached block and frees every other part, and frees a whole block. Returns the parts that are left."""
    cupy.zeros(96 * MIB, cupy.uint8)
    parts = [cupy.zeros(size, cupy.uint8) for size in [3 * MIB] * 24 + [100_000] * 24]
    cupy.zeros(128 * MIB, cupy.uint8)
    return parts[::2]


def pin():
    """Returns the buffers that are left and the bytes reserved, for which the pinned pool has no counter."""
    sizes = [size * MIB for size in (1, 2, 4, 8, 16, 16, 32, 64)]  # powers of two, which the pool does not round
    buffers = [cupyx.zeros_pinned(size, cupy.uint8) for size in sizes]
    del buffers[::2]
    buffers.append(cupyx.zeros_pinned(16 * MIB, cupy.uint8))  # takes a cached block
    return buffers, sum(sizes)


def main():
    if sys.argv[1:] not in (["default"], ["async"], ["pinned"]):
        sys.exit(__doc__)
    mode = sys.argv[1]
    pool = cupy.get_default_memory_pool()
    if mode == "async":
        pool = cupy.cuda.MemoryAsyncPool()
        cupy.cuda.set_allocator(pool.malloc)
    _held = compute(), fragment()
    cupy.cuda.Device().synchronize()
    if mode == "pinned":
        buffers, reserved = pin()
        counters = {"live": sum(buffer.nbytes for buffer in buffers), "reserved": reserved}
    else:
        counters = {"live": pool.used_bytes(), "reserved": pool.total_bytes()}
    print(json.dumps(counters), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
