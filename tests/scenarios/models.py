"""Trains a model for three steps at each of several sizes, each in a process of its own, and prints
PyTorch's figures. With PART, a JSON list of layers, only those go on the device.

usage: models.py resnet|transformer|recurrent SIZE[,SIZE]... [PART]...
"""

import json
import os
import sys

import torch
from torch import nn

import calm_exit

BATCH = 2
VOCABULARY = 8000


class Bottleneck(nn.Module):
    def __init__(self, inputs, width, stride):
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, width, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(width)
        self.conv2 = nn.Conv2d(width, width, 3, stride, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(width)
        self.conv3 = nn.Conv2d(width, 4 * width, 1, bias=False)
        self.bn3 = nn.BatchNorm2d(4 * width)
        self.shortcut = nn.Identity()
        if inputs != 4 * width:
            self.shortcut = nn.Sequential(
                nn.Conv2d(inputs, 4 * width, 1, stride, bias=False), nn.BatchNorm2d(4 * width)
            )

    def forward(self, x):
        y = self.bn1(self.conv1(x)).relu_()
        y = self.bn2(self.conv2(y)).relu_()
        return self.bn3(self.conv3(y)).add_(self.shortcut(x)).relu_()


class Chain(nn.Module):
    def forward(self, x):
        for layer in self.children():
            x = layer(x)
        return x


class ResNet50(Chain):
    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.relu = nn.ReLU(inplace=True)
        self.maxpool = nn.MaxPool2d(3, 2, 1)
        inputs = 64
        for index, count in enumerate([3, 4, 6, 3]):
            width = 64 << index
            blocks = [Bottleneck(inputs, width, 2 if index else 1)]
            blocks += [Bottleneck(4 * width, width, 1) for _ in range(count - 1)]
            self.add_module(f"layer{index + 1}", nn.Sequential(*blocks))
            inputs = 4 * width
        self.avgpool = nn.AdaptiveAvgPool2d(1)
        self.flatten = nn.Flatten()
        self.fc = nn.Linear(inputs, 1000)

    @staticmethod
    def batch(size, device):
        return torch.randn(BATCH, 3, size, size, device=device)


class Block(nn.Module):
    """Its attention is written out, so that it has the square term."""

    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x):
        q, k, v = self.qkv(self.norm(x)).unflatten(-1, (3, 8, -1)).permute(2, 0, 3, 1, 4)
        weights = (q @ k.transpose(-1, -2)).softmax(-1)  # mark: attention
        x = x + (weights @ v).transpose(1, 2).flatten(2)
        return x + self.mlp(x)


class Transformer(Chain):
    def __init__(self, width=512):
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, width)
        self.blocks = nn.Sequential(*(Block(width) for _ in range(6)))
        self.head = nn.Linear(width, VOCABULARY, bias=False)
        self.head.weight = self.embedding.weight

    @staticmethod
    def batch(size, device):
        return torch.zeros(BATCH, size, dtype=torch.long, device=device)


class Recurrent(nn.Module):
    """A longer sequence makes more blocks, not larger ones."""

    def __init__(self):
        super().__init__()
        self.cell = nn.Linear(512, 512)

    def forward(self, inputs):
        state = inputs[0]
        for each in inputs:
            state = self.cell(state + each).tanh()
        return state

    @staticmethod
    def batch(size, device):
        return torch.randn(size, 256, 512, device=device)


def only(model, size, names):
    """Those layers, and a function that makes what the ones before them would send."""
    shapes = []
    first = model.get_submodule(names[0])
    with first.register_forward_pre_hook(lambda _, inputs: shapes.append(inputs[0])):
        model(model.batch(size, "meta"))
    part = nn.Sequential(*map(model.get_submodule, names))
    like = shapes[0]
    return part, lambda: torch.zeros_like(like, device="cuda", requires_grad=like.requires_grad)


def train(kind, size, names):
    with torch.device("meta"):
        model = {"resnet": ResNet50, "transformer": Transformer, "recurrent": Recurrent}[kind]()
    batch = model.batch
    is_last = not names or names[-1] == list(dict(model.named_children()))[-1]
    make_batch = lambda: batch(size, "cuda")  # noqa: E731
    if names:
        model, make_batch = only(model, size, names)
    model.to_empty(device="cuda")
    if kind == "transformer" and not names:
        model.head.weight = model.embedding.weight
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(3):
        output = model(make_batch())
        if is_last:
            output.square().mean().backward()
        else:
            output.backward(torch.empty_like(output))
        del output
        optimizer.step()
        optimizer.zero_grad()
    peak = torch.cuda.max_memory_allocated()
    parameters = sum(weight.nbytes for weight in model.parameters())
    print(json.dumps({"size": size, "peak_allocated": peak, "parameters": parameters}), flush=True)


def main():
    # The import is most of a run's time, and a child can use a device that its parent has not.
    torch.optim.SGD([torch.zeros(1)]).zero_grad()
    for size in sys.argv[2].split(","):
        for part in sys.argv[3:] or ["[]"]:
            if not os.fork():
                os.environ["VRAMTRACE_OUTPUT"] = f"{size}.db"
                train(sys.argv[1], int(size), json.loads(part))
                calm_exit.wait_for_autograd()
                return
            if os.wait()[1]:
                sys.exit(1)


if __name__ == "__main__":
    main()
