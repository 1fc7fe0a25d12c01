"""A training loop with a common fault: its history keeps each step's outputs on the GPU."""

import torch
from torch import nn


def train_step(model: nn.Module, optimiser: torch.optim.Optimizer) -> torch.Tensor:
    tokens = torch.randint(8000, (32, 256), device="cuda")
    logits: torch.Tensor = model(tokens)
    nn.functional.cross_entropy(logits.flatten(0, 1), tokens.flatten()).backward()
    optimiser.step()
    optimiser.zero_grad()
    return logits.detach()


def main() -> None:
    layers = [nn.TransformerEncoderLayer(512, 8, batch_first=True) for _ in range(6)]
    model = nn.Sequential(nn.Embedding(8000, 512), *layers, nn.Linear(512, 8000)).cuda()
    optimiser = torch.optim.AdamW(model.parameters())
    history = []
    for _ in range(60):
        history.append(train_step(model, optimiser))
        torch.cuda.synchronize()


main()
