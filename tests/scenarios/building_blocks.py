"""Networks and batches for the programs that are made after public reports."""

import torch
from torch import nn


def mlp(width, depth, out=None):
    layers = [nn.Sequential(nn.Linear(width, width), nn.GELU()) for _ in range(depth)]
    return nn.Sequential(*layers, nn.Linear(width, out or width)).cuda()


def convolutions(channels, depth, out=10):
    layers = [nn.Conv2d(3, channels, 3, padding=1)]
    layers += [
        nn.Sequential(nn.Conv2d(channels, channels, 3, padding=1), nn.ReLU()) for _ in range(depth)
    ]
    return nn.Sequential(
        *layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, out)
    ).cuda()


def update(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def images(count, side):
    return torch.randn(count, 3, side, side).cuda()
