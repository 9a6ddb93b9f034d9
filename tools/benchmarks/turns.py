"""Trains a model a few steps at a time, as cost.py asks. usage: turns.py MODEL STEPS_IN_TURN

"turn" is answered with the median step's milliseconds, and "helpers" with the CPU milliseconds that
the tracer's own threads have taken.
"""

import importlib
import os
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import torch
from torch import nn


def helper_milliseconds() -> float:
    tasks = Path("/proc/self/task").iterdir()
    ours = [task for task in tasks if (task / "comm").read_text().startswith("vramtrace")]
    return sum(int((task / "schedstat").read_text().split()[0]) for task in ours) / 1e6


def make(name: str) -> tuple[Any, Any]:
    if name == "transformer":
        layer = nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)
        return nn.TransformerEncoder(layer, 4).cuda(), torch.randn(8, 32, 64, device="cuda")
    sys.path.append(str(Path(__file__).resolve().parents[2] / "tests/scenarios"))
    model = importlib.import_module("models").ResNet50().cuda()
    return model, model.batch(64, "cuda")


def main() -> None:
    if "HISTORY" in os.environ:
        torch.cuda.memory._record_memory_history(stacks="python")
    model, batch = make(sys.argv[1])
    optimizer = torch.optim.Adam(model.parameters())

    def step() -> float:
        start = time.perf_counter()
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) * 1000

    for line in sys.stdin:
        if line == "turn\n":
            print(statistics.median(step() for _ in range(int(sys.argv[2]))), flush=True)
        else:
            print(helper_milliseconds(), flush=True)
    if "HISTORY" in os.environ:
        torch.cuda.memory._dump_snapshot(os.environ["HISTORY"])
    # PyTorch can abort if the interpreter shuts down before its autograd thread is idle.
    time.sleep(0.2)


main()
