"""A data-parallel job for torchrun, in which one rank keeps its predictions.

usage: ranks.py LEAKING_RANK
"""

import os
import sys

import torch
import torch.distributed as dist

import calm_exit  # noqa: F401


def main():
    # NCCL does not run on the simulated device, so the ranks meet on the CPU.
    dist.init_process_group("gloo")
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    weight = torch.zeros(256, 256, device="cuda", requires_grad=True)
    predictions = []
    for _ in range(40):
        output = torch.ones(256, 256, device="cuda") + weight  # mark: output
        output.sum().backward()
        dist.all_reduce(weight.grad.cpu())
        weight.grad = None
        if dist.get_rank() == int(sys.argv[1]):
            predictions.append(output.detach())
    dist.destroy_process_group()


main()
