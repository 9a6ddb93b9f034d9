"""Jobs for `simulate` that do what a real one would. usage: simulated.py CASE [WORD]..."""

import itertools
import os
import sys

import torch
from building_blocks import mlp, update


def batch(rows=64):
    return torch.randn(rows, 1024, device="cuda")


def trainer():
    network = mlp(1024, 4)
    return network, torch.optim.AdamW(network.parameters())


def endless():
    """Its optimizer's first step comes late, and it would save its weights when told to stop."""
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
        outputs.append(network(batch(16)))  # mark: outputs
        update(optimizer, outputs[-1].square().mean())


def saves():
    network, optimizer = trainer()
    update(optimizer, network(batch()).sum())
    for path in sys.argv[2:]:
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        with open(path, "w") as file:
            file.write("made up")
        print(path, open(path).read())
    os.remove("notes.txt")
    print(os.environ["WANDB_MODE"])


def shapes_from_data():
    scores = batch(2048)
    print(len(scores[scores > 0]), len(torch.unique(scores.long())))
    ids = torch.tensor([3, 1, 3, 7]).cuda()
    print(ids[ids > 2].tolist(), ids.unique().tolist(), int(ids.sum()))
    experts = mlp(1024, 1, 4)(batch(8)).softmax(-1).topk(2).indices
    print(torch.bincount(experts.flatten()).tolist())
    print(list(torch.linalg.svd(batch()).S.shape))


def convolves():
    layer = torch.nn.Conv2d(64, 64, 3, padding=1, bias=False).cuda().to(getattr(torch, sys.argv[2]))
    images = torch.zeros(32, 64, 56, 56, dtype=layer.weight.dtype, device="cuda")
    if "channels_last" in sys.argv:
        images, layer = (each.to(memory_format=torch.channels_last) for each in (images, layer))
    torch.cuda.reset_peak_memory_stats()
    output = layer(images)  # noqa: F841
    print(torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated())


def compiled():
    network, optimizer = trainer()
    network, scaler = torch.compile(network), torch.amp.GradScaler()
    for _ in range(3):
        with torch.autocast("cuda"):
            loss = network(batch()).square().mean()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()


globals()[sys.argv[1]]()
