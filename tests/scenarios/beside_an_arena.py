"""A recurrent model that dies on one long sequence, while a library's arena has been growing."""

import ctypes
import sys

import torch

arena = ctypes.CDLL(sys.argv[1])
cell = torch.nn.Sequential(torch.nn.Linear(512, 512), torch.nn.Tanh()).cuda()
optimizer = torch.optim.SGD(cell.parameters(), lr=0.1)
for step, length in enumerate([8] * 40 + [1800]):
    if step % 5 == 0:
        arena.extend_arena()
    state = torch.zeros(1024, 512, device="cuda")
    for _ in range(length):
        state = cell(state)
    state.sum().backward()
    optimizer.step()
    optimizer.zero_grad()
