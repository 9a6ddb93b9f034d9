"""Stops in the middle of its third step, and prints what it holds for each purpose."""

import json

import torch
from torch import nn

import calm_exit  # noqa: F401


def blocks(tensors):
    return sum(-(-tensor.nbytes // 512) * 512 for tensor in tensors if tensor.is_cuda)


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16))
        self.head = nn.Linear(16, 4096)

    def forward(self, images):
        return self.head(self.stem(images).mean((2, 3)))


def train():
    network = Network().cuda()
    optimizer = torch.optim.Adam(network.parameters())
    for step in range(4):
        loss = network(torch.zeros(8, 3, 32, 32, device="cuda")).sum()
        if step == 3:
            break
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    state = [value for values in optimizer.state.values() for value in values.values()]
    figures = {
        "parameters": blocks([*network.parameters(), *network.buffers()]),
        "gradients": blocks(weight.grad for weight in network.parameters()),
        "optimizer_state": blocks(state),
        "head_gradients": blocks(weight.grad for weight in network.head.parameters()),
        "pool_in_use": torch.cuda.memory_allocated(),
        "reserved": torch.cuda.memory_reserved(),
    }
    print(json.dumps(figures))


train()
