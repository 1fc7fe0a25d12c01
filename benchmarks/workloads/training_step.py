"""Time the training step of a transformer so small that the GPU waits for Python to launch its kernels.

For each line of input, it prints the milliseconds that a step took in one block of steps.
"""

import argparse
import os
import sys
import time

import torch  # type: ignore[import-not-found, unused-ignore]

WARM_UP_STEPS = 30
STEPS_IN_A_BLOCK = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--history", action="store_true", help="turn on PyTorch's own record of allocations")
    options = parser.parse_args()
    if options.history:
        torch.cuda.memory._record_memory_history()
    layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).cuda()
    optimiser = torch.optim.Adam(model.parameters())
    batch = torch.randn(8, 64, 256, device="cuda")

    def milliseconds_a_step(steps: int) -> float:
        start = time.perf_counter()
        for _ in range(steps):
            optimiser.zero_grad()
            model(batch).square().mean().backward()
            optimiser.step()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) * 1000 / steps

    milliseconds_a_step(WARM_UP_STEPS)
    # Launches take longer when their thread moves between cores.
    for thread in os.listdir("/proc/self/task"):
        os.sched_setaffinity(int(thread), sorted(os.sched_getaffinity(0))[-2:])
    print("ready", flush=True)
    for _ in sys.stdin:
        milliseconds_a_step(1)
        print(milliseconds_a_step(STEPS_IN_A_BLOCK), flush=True)


if __name__ == "__main__":
    main()
