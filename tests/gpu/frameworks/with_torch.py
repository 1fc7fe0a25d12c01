import torch

layers = [torch.nn.Conv2d(3, 32, 3), torch.nn.BatchNorm2d(32), torch.nn.Flatten(), torch.nn.Linear(32 * 30 * 30, 64)]
torch.manual_seed(1)
model = torch.nn.Sequential(*layers).cuda()
optimiser = torch.optim.Adam(model.parameters())
batch = torch.randn(8, 3, 32, 32).pin_memory().cuda()


def train(steps):
    for _ in range(steps):
        optimiser.zero_grad()
        model(batch).square().mean().backward()
        optimiser.step()


train(20)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    ones = torch.ones(1 << 20, device="cuda")
graph.replay()
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
    train(2)
print(ones.sum().item(), torch.fft.fft2(batch).shape)
print("the profiler records CUDA events:", any(event.device_type.name == "CUDA" for event in profile.events()))
