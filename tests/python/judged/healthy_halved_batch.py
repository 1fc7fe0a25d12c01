# The batch is halved until a step fits in a share of 2 GiB, and training carries on. The failures do no harm.
# needs: gpu torch
# expect: out-of-memory
import torch
from torch import nn


def step(model, optimiser, rows):
    optimiser.zero_grad()
    loss = model(torch.randn(rows, 256, device="cuda")).square().mean()
    loss.backward()
    optimiser.step()
    return loss.item()


torch.cuda.set_per_process_memory_fraction((2 << 30) / torch.cuda.get_device_properties(0).total_memory)
model = nn.Sequential(nn.Linear(256, 4096), nn.GELU(), nn.Linear(4096, 64)).cuda()
optimiser = torch.optim.Adam(model.parameters())
rows, done = 1 << 17, 0
while done < 100:
    try:
        loss = step(model, optimiser, rows)
        done += 1
    except torch.OutOfMemoryError:
        rows //= 2
        print("out of memory: trying", rows, "rows")
print("final loss", loss)
