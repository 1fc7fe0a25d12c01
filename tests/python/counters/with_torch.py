"""Train a little, print PyTorch's own counters as JSON, and end with everything still held.

Usage: with_torch.py eager|compile|graphs|pinned|nccl, under any allocator that PYTORCH_CUDA_ALLOC_CONF selects.
"""

import json
import os
import sys

import torch
from torch import nn

MIB = 1 << 20
STEPS = 5


def step(model, optimiser, batch):
    model(batch).square().mean().backward()
    optimiser.step()


def eager(model, optimiser, batch):
    for _ in range(STEPS):
        optimiser.zero_grad()
        step(model, optimiser, batch)


def compiled(model, optimiser, batch):
    # Compile workers would outlive os._exit.
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    fast = torch.compile(model)
    eager(fast, optimiser, batch)
    return fast


def graphs(model, optimiser, batch):
    # Warmed up on the stream of the capture, so that cuBLAS's workspace is not allocated inside the graph.
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        eager(model, optimiser, batch)
    torch.cuda.current_stream().wait_stream(stream)
    optimiser.zero_grad()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        step(model, optimiser, batch)
    for _ in range(STEPS):
        graph.replay()
    return graph


def pinned(model, optimiser, batch):
    eager(model, optimiser, batch)
    # Powers of two, which the allocator does not round.
    buffers = [torch.zeros(size * MIB, dtype=torch.uint8, pin_memory=True) for size in (1, 2, 4, 8, 16, 16, 32, 64)]
    for buffer in buffers[:4]:
        buffer.to("cuda", non_blocking=True)
    torch.cuda.synchronize()
    del buffer, buffers[::2]
    # This takes a cached block, and makes the allocator collect those that were waiting for their copies.
    buffers.append(torch.zeros(16 * MIB, dtype=torch.uint8, pin_memory=True))
    return buffers


def nccl(model, optimiser, batch):
    os.environ["NCCL_SOCKET_IFNAME"] = "lo"
    store = torch.distributed.HashStore()
    torch.distributed.init_process_group("nccl", store=store, rank=0, world_size=1, device_id=batch.device)
    torch.distributed.all_reduce(batch)
    parallel = nn.parallel.DistributedDataParallel(model)
    eager(parallel, optimiser, batch)
    return parallel


MODES = {"eager": eager, "compile": compiled, "graphs": graphs, "pinned": pinned, "nccl": nccl}


def fragment():
    """Frees every other block of some shared segments, and one whole segment. Returns the blocks that are left."""
    blocks = [torch.zeros(size, dtype=torch.uint8, device="cuda") for size in [3 * MIB] * 24 + [100_000] * 24]
    torch.zeros(128 * MIB, dtype=torch.uint8, device="cuda")
    return blocks[::2]


def device_bytes(tensors):
    return sum(tensor.nbytes for tensor in tensors if tensor.is_cuda)


def main():
    if len(sys.argv) != 2 or sys.argv[1] not in MODES:
        sys.exit(__doc__)
    mode = sys.argv[1]
    model = nn.Sequential(nn.LayerNorm(1024), nn.Linear(1024, 4096), nn.GELU(), nn.Linear(4096, 1024)).cuda()
    optimiser = torch.optim.Adam(model.parameters(), capturable=mode == "graphs")
    batch = torch.randn(512, 1024, device="cuda")
    held = MODES[mode](model, optimiser, batch)
    _fragments = fragment()
    torch.cuda.synchronize()
    if mode == "pinned":
        # PyTorch 2.11 never takes a freed block off "active_bytes.current", so the live bytes are added up here.
        counters = {
            "live": sum(buffer.nbytes for buffer in held),
            "reserved": torch.cuda.host_memory_stats()["allocated_bytes.current"],
        }
    else:
        counters = {
            "live": torch.cuda.memory_allocated(),
            "reserved": torch.cuda.memory_reserved(),
            "peak_live": torch.cuda.max_memory_allocated(),
            "weights": device_bytes(model.parameters()),
            "gradients": device_bytes(weight.grad for weight in model.parameters()),
            "optimiser": device_bytes(tensor for state in optimiser.state.values() for tensor in state.values()),
        }
    print(json.dumps(counters), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
