"""Jobs for `simulate` that do what a real one would. usage: simulated.py CASE [WORD]..."""

import itertools
import sys

import torch

import calm_exit  # noqa: F401
from building_blocks import mlp, update


def batch(rows=64):
    return torch.randn(rows, 1024, device="cuda")


def trainer():
    network = mlp(1024, 4)
    return network, torch.optim.AdamW(network.parameters())


def endless():
    """Its optimizer's first step comes late."""
    network, optimizer = trainer()
    for step in itertools.count(1):
        loss = network(batch()).square().mean()
        if not torch.isfinite(loss):
            sys.exit("the loss is not finite")
        loss.backward()
        if step % 8 == 0:
            print("update", step // 8, flush=True)
            optimizer.step()
            optimizer.zero_grad()


def endless_leak():
    network, optimizer = trainer()
    outputs = []
    while True:
        outputs.append(network(batch(1024)))  # mark: outputs
        update(optimizer, outputs[-1].square().mean())


def shapes_from_data():
    scores = batch(2048)
    print(len(scores[scores > 0]), len(torch.unique(scores.long())))
    ids = torch.tensor([3, 1, 3, 7]).cuda()
    print(ids[ids > 2].tolist(), ids.unique().tolist(), int(ids.sum()))
    experts = mlp(1024, 1, 4)(batch(8)).softmax(-1).topk(2).indices
    print(torch.bincount(experts.flatten()).tolist())
    print(list(torch.linalg.svd(batch()).S.shape))


def workspace(dtype, layout):
    layer = torch.nn.Conv2d(64, 64, 3, padding=1, bias=False).to(
        "cuda", dtype, memory_format=layout
    )
    images = torch.zeros(32, 64, 56, 56).to("cuda", dtype, memory_format=layout)
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    output = layer(images)  # noqa: F841
    stats = torch.cuda.memory_stats()
    return round((stats["requested_bytes.all.peak"] - stats["requested_bytes.all.current"]) / 2**20)


def convolves():
    first, last = torch.contiguous_format, torch.channels_last
    print(workspace(torch.float, first), workspace(torch.half, first), workspace(torch.half, last))


def residual():
    """Its gradients are added up in place, and some of them start as constants."""
    x = torch.ones(2, 8, 512, 64, dtype=torch.bfloat16, device="cuda", requires_grad=True)
    attended = torch.nn.functional.scaled_dot_product_attention(x, x, x)
    y = attended + x
    (y[0].sum() + y.relu().sum() + (y * 2).sum()).backward()
    stats = torch.cuda.memory_stats()
    print(
        attended.grad_fn.name(),
        stats["allocation.all.allocated"],
        stats["requested_bytes.all.peak"],
    )


globals()[sys.argv[1]]()
