"""usage: beside_the_card.py CASE"""

import os
import sys
import time

import torch
import torch.distributed as dist

import calm_exit  # noqa: F401

STEPS = 40


def pinned_leak(keeps=True):
    """The leak takes the block that the line before it has just given back."""
    outputs = []
    for _ in range(STEPS):
        x = torch.empty(1 << 18, pin_memory=True).to("cuda", non_blocking=True) * 2
        torch.cuda.synchronize()
        result = x.to("cpu", non_blocking=True)  # mark: pinned
        if keeps:
            outputs.append(result)
    return outputs


def pinned_fixed():
    pinned_leak(False)


def pinned_in_five_sizes():
    """The pool keeps one block of each, and the last size comes late."""
    weight = torch.ones(1, device="cuda", requires_grad=True)
    optimizer = torch.optim.SGD([weight])
    for step in range(STEPS):
        x = torch.empty(1 << (16 + step // 8), pin_memory=True).to("cuda", non_blocking=True)
        (x * weight).sum().backward()
        optimizer.step()
        torch.cuda.synchronize()


def loader_with_pinning():
    rows = [torch.ones(1000 + index * 37 % 9000) for index in range(300)]
    for _ in range(3):
        for row in torch.utils.data.DataLoader(rows, pin_memory=True):
            row.cuda(non_blocking=True).sum().item()


def fills_the_host():
    kept = []
    while True:
        torch.ones(1024, device="cuda") * 2
        kept.append(bytearray(b"x") * (2 << 20))
        time.sleep(0.02)


def pins_too_much():
    torch.ones(1024, device="cuda")
    torch.empty(1 << 48, dtype=torch.uint8, pin_memory=True)  # mark: too_much


def groups(remakes=True):
    dist.init_process_group("nccl", init_method="env://")
    x = torch.ones(1024, device="cuda")
    group = dist.new_group()
    for _ in range(STEPS // 2):
        dist.all_reduce(x)
        group = dist.new_group() if remakes else group
        dist.all_reduce(x * 2, group=group)  # mark: group
    os._exit(0)


def groups_fixed():
    groups(False)


def with_jax():
    import jax

    doubled = jax.numpy.ones(1 << 20)
    weights = torch.ones(2 << 20, device="cuda")
    for _ in range(STEPS):
        doubled = (doubled * 2).block_until_ready()
        weights.mul_(2)
    return doubled, weights


kept = globals()[sys.argv[1]]()
