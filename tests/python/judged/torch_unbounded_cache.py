# An lru_cache with no limit is keyed by the step, so it never hits and keeps a tensor from each.
# needs: gpu torch
# expect: growth|leak space=device bytes>=700MiB site=A mentions=noise_for_step
import functools

import torch


def gaussian(deviation):
    return torch.empty(1024, 1024, device="cuda").normal_(std=deviation)  # site A


@functools.lru_cache(maxsize=None)  # noqa: UP033
def noise_for_step(step):
    return gaussian(1 / (1 + step))


def train(steps):
    denoiser = torch.nn.Linear(1024, 1024).cuda()
    optimiser = torch.optim.AdamW(denoiser.parameters())
    for step in range(steps):
        clean = torch.rand(1024, 1024, device="cuda")
        loss = torch.nn.functional.mse_loss(denoiser(clean + noise_for_step(step)), clean)
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    return loss.item()


print("final loss", train(200))
