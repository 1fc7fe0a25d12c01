# A cache of encoded documents fills to its limit of 400 MiB, and then evicts the least recently used.
# needs: gpu torch
import random
from collections import OrderedDict

import torch


class Documents:
    def __init__(self, capacity):
        self.capacity = capacity
        self.encoder = torch.nn.Linear(128, 1024).cuda()
        self.encoded = OrderedDict()

    def get(self, key):
        if key not in self.encoded:
            self.encoded[key] = self.encoder(torch.randn(1024, 128, device="cuda"))
            if len(self.encoded) > self.capacity:
                self.encoded.popitem(last=False)
        self.encoded.move_to_end(key)
        return self.encoded[key]


random.seed(0)
documents = Documents(capacity=100)
best = 0.0
with torch.inference_mode():
    for _ in range(1500):
        query = torch.randn(1024, device="cuda")
        best = max(best, (documents.get(random.randrange(500)) @ query).max().item())
print("best score", best)
