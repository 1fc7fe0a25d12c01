# A recurrent model scores a stream with gradients on. Its state is never detached, and keeps every step's graph.
# needs: gpu torch
# expect: growth|leak space=device bytes>=600MiB site=A mentions=hidden_state
import torch
from torch import nn


def sensor_readings(count):
    for _ in range(count):
        yield torch.randn(256, 32, device="cuda")


def count_alarms(cell, head, stream):
    hidden_state = torch.zeros(256, cell.hidden_size, device="cuda")
    alarms = 0
    for reading in stream:
        hidden_state = cell(reading, hidden_state)  # site A
        alarms += (head(hidden_state) > 0.2).sum().item()
    return alarms


def main():
    cell = nn.GRUCell(32, 1024).cuda().eval()
    head = nn.Linear(1024, 1).cuda().eval()
    print(count_alarms(cell, head, sensor_readings(150)), "alarms")


main()
