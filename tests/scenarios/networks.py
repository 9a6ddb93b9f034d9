"""Trains a network on several threads and streams, and prints PyTorch's own memory figures.

usage: networks.py mlp|conv|transformer
"""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import nn

import calm_exit  # noqa: F401

THREADS = 3
STEPS = 12


def mlp():
    layers = nn.Sequential(nn.Linear(784, 512), nn.ReLU(), nn.Dropout(), nn.Linear(512, 10))
    return layers, (784,)


def conv():
    layers = nn.Sequential(
        nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(16, 32, 3)
    )
    return layers, (3, 64, 64)


def transformer():
    return nn.TransformerEncoder(nn.TransformerEncoderLayer(128, 4, batch_first=True), 3), (32, 128)


def train(build, in_step):
    with torch.cuda.stream(torch.cuda.Stream()):
        model, shape = build()
        optimizer = torch.optim.AdamW(model.cuda().parameters())
        for step in range(STEPS):
            in_step.wait()
            batch = torch.randn(16 + 8 * (step % 3), *shape).pin_memory().cuda(non_blocking=True)
            optimizer.zero_grad()
            model(batch).square().mean().backward()
            optimizer.step()
    return model


def main():
    build = {"mlp": mlp, "conv": conv, "transformer": transformer}[sys.argv[1]]
    models = [train(build, threading.Barrier(1))]
    torch.cuda.empty_cache()
    with ThreadPoolExecutor(THREADS) as pool:
        models += pool.map(train, [build] * THREADS, [threading.Barrier(THREADS)] * THREADS)
    stats = torch.cuda.memory_stats()
    figures = {
        "peak_allocated": stats["allocated_bytes.all.peak"],
        "final_allocated": stats["allocated_bytes.all.current"],
        "peak_reserved": stats["reserved_bytes.all.peak"],
        "final_reserved": stats["reserved_bytes.all.current"],
    }
    print(json.dumps(figures, indent=2))


main()
