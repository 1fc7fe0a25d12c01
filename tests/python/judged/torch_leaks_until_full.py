# An evaluation keeps every batch's logits on the GPU, until its share of 2 GiB runs out.
# needs: gpu torch
# ends: 1
# expect: out-of-memory
# expect: growth|leak space=device bytes>=1500MiB site=A mentions=all_logits
import torch
from torch import nn


@torch.no_grad()
def evaluate(encoder, head, batches):
    all_logits, all_labels = [], []
    for _ in range(batches):
        features = encoder(torch.randn(256, 128, device="cuda"))
        logits = head(features)  # site A
        all_logits.append(logits)
        all_labels.append(torch.randint(10_000, (256,)))
    return (torch.cat(all_logits).argmax(dim=1).cpu() == torch.cat(all_labels)).float().mean().item()


torch.cuda.set_per_process_memory_fraction((2 << 30) / torch.cuda.get_device_properties(0).total_memory)
encoder = nn.Sequential(nn.Linear(128, 256), nn.ReLU()).cuda()
head = nn.Linear(256, 10_000).cuda()
print("accuracy", evaluate(encoder, head, 1000))
