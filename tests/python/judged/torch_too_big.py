# Nothing leaks: the first forward pass of a deep model saves more for backward than its share of 4 GiB holds.
# needs: gpu torch
# ends: 1
# expect: out-of-memory mentions=activations
# reject: growth|leak
import torch
from torch import nn


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x):
        return x + self.down(nn.functional.gelu(self.up(self.norm(x))))


torch.cuda.set_per_process_memory_fraction((4 << 30) / torch.cuda.get_device_properties(0).total_memory)
model = nn.Sequential(*(Block(512) for _ in range(48))).cuda()
optimiser = torch.optim.AdamW(model.parameters())
for _ in range(10):
    tokens = torch.randn(8, 1024, 512, device="cuda")
    loss = model(tokens).square().mean()
    loss.backward()
    optimiser.step()
    optimiser.zero_grad()
