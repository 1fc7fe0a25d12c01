# Each batch has another sequence length, so the allocator's cache takes a while to settle.
# needs: gpu torch
import random

import torch
from torch import nn

VOCABULARY = 2000

random.seed(0)
layer = nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
model = nn.Sequential(nn.Embedding(VOCABULARY, 256), nn.TransformerEncoder(layer, 2), nn.Linear(256, VOCABULARY)).cuda()
optimiser = torch.optim.AdamW(model.parameters())
for _ in range(150):
    tokens = torch.randint(VOCABULARY, (16, random.randint(16, 512)), device="cuda")
    loss = nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
print("final loss", loss.item())
