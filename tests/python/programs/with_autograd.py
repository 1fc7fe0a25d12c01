"""Tensors on the host: what a graph saves, a gradient, and the work of a backward pass on a thread of its own."""

import os
import threading

import torch

SIZE = 4 << 20


class Doubled(torch.autograd.Function):
    @staticmethod
    def forward(ctx, values):
        ctx.save_for_backward(values * 2)  # saved by a function
        return values.sum()


weight = torch.ones(SIZE, requires_grad=True)  # weight
total = (weight * torch.ones(SIZE)).sum()  # saved by an operation
custom = Doubled.apply(weight)
loss = (weight * 3).sum()  # forward
thread = threading.Thread(target=loss.backward)
thread.start()
thread.join()
os._exit(0)
