"""A job whose tensors are known: a leak of one shape, and then a request that cannot be met."""

import sys

import torch
from torch import nn

model = nn.Sequential(nn.Linear(1024, 4096), nn.GELU(), nn.Linear(4096, 1024)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
batch = int(sys.argv[1])
kept = []
for _ in range(12):
    output = model(torch.randn(batch, 512, 1024, device="cuda"))
    output.square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    kept.append(output.detach().bfloat16())  # mark: kept
if "fails" in sys.argv:
    torch.empty(4, 1 << 20, 1 << 16, dtype=torch.float16, device="cuda")
