"""Prints the median time of a training step of a Transformer whose kernels are all small."""

import statistics
import time

import torch
from torch import nn

WARM_UP_STEPS = 20
STEPS = 150


def main() -> None:
    layer = nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)
    model = nn.TransformerEncoder(layer, 4).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    batch = torch.randn(8, 32, 64, device="cuda")
    times_ns = []
    for _ in range(WARM_UP_STEPS + STEPS):
        start = time.perf_counter_ns()
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
        torch.cuda.synchronize()
        times_ns.append(time.perf_counter_ns() - start)
    print(f"us_per_step {statistics.median(times_ns[WARM_UP_STEPS:]) / 1000:.0f}")
    # PyTorch can abort if the interpreter shuts down before its autograd thread is idle.
    time.sleep(0.2)


main()
