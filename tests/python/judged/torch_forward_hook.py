# A forward hook that was added to look at one layer stays on for the whole training, and keeps every output.
# needs: gpu torch
# expect: growth|leak space=device bytes>=500MiB site=A mentions=layer_outputs
import torch
from torch import nn


class LayerLogger:
    def __init__(self, layer):
        self.layer_outputs = []
        layer.register_forward_hook(self.record)

    def record(self, layer, inputs, output):
        self.layer_outputs.append(output.detach())

    def share_of_dead_units(self):
        return (self.layer_outputs[-1] == 0).float().mean().item()


model = nn.Sequential(nn.Linear(512, 2048), nn.ReLU(), nn.Linear(2048, 10)).cuda()
optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
logger = LayerLogger(model[1])
for step in range(150):
    inputs = torch.randn(512, 512, device="cuda")
    labels = torch.randint(10, (512,), device="cuda")
    logits = model(inputs)  # site A
    optimiser.zero_grad()
    nn.functional.cross_entropy(logits, labels).backward()
    optimiser.step()
    if step % 50 == 0:
        print(f"step {step}: {logger.share_of_dead_units():.0%} dead")
