# Pinned buffers are kept so that they outlive their asynchronous copies, and nothing ever drops them.
# needs: gpu torch
# expect: growth|leak space=pinned bytes>=300MiB site=A mentions=in_flight
import torch


class Uploader:
    def __init__(self):
        self.in_flight = []

    def upload(self, batch):
        staged = batch.pin_memory()  # site A
        self.in_flight.append(staged)
        return staged.to("cuda", non_blocking=True)


model = torch.nn.Linear(1024, 8).cuda()
uploader = Uploader()
positives = 0
with torch.inference_mode():
    for _ in range(170):
        features = uploader.upload(torch.rand(512, 1024))
        positives += (model(features) > 0).sum().item()
print(positives, "positives")
