# Training with an evaluation after each epoch, which piles up predictions and then drops them.
# needs: gpu torch
import torch
from torch import nn


def batches(count):
    for _ in range(count):
        yield torch.randn(512, 256, device="cuda"), torch.randint(2000, (512,), device="cuda")


def train(model, optimiser):
    model.train()
    for inputs, labels in batches(40):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(inputs), labels).backward()
        optimiser.step()


@torch.no_grad()
def evaluate(model):
    model.eval()
    predictions, truth = [], []
    for inputs, labels in batches(120):
        predictions.append(model(inputs))
        truth.append(labels)
    return (torch.cat(predictions).argmax(dim=1) == torch.cat(truth)).float().mean().item()


model = nn.Sequential(nn.Linear(256, 1024), nn.ReLU(), nn.Dropout(0.1), nn.Linear(1024, 2000)).cuda()
optimiser = torch.optim.Adam(model.parameters())
for epoch in range(5):
    train(model, optimiser)
    print(f"epoch {epoch}: accuracy {evaluate(model):.4f}")
