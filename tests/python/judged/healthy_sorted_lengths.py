# Batches are sorted by length to save padding. Each step needs more than the last, but keeps nothing.
# needs: gpu torch
import random

import torch
from torch import nn


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(5000, 256)
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True), 2)
        self.head = nn.Linear(256, 20)

    def forward(self, words):
        return self.head(self.encoder(self.embedding(words)))


def fit(model, lengths):
    optimiser = torch.optim.Adam(model.parameters())
    for length in sorted(lengths):
        words = torch.randint(5000, (16, length), device="cuda")
        loss = nn.functional.cross_entropy(model(words).flatten(0, 1), words.flatten() % 20)
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    return loss.item()


random.seed(0)
print("final loss", fit(Tagger().cuda(), [random.randint(16, 512) for _ in range(150)]))
