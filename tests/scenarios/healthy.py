"""Programs that look as if they leak, and do not.

usage: healthy.py SCENARIO
"""

import collections
import gc
import random

import torch
from torch import nn

from training import WIDTH, run, varied

random.seed(varied(1000) - 999)


def one_linear_layer():
    """pytorch/pytorch 95668: cuBLAS's workspace stays."""
    for _ in range(varied(20)):
        nn.Linear(WIDTH, WIDTH).cuda()(torch.randn(64, WIDTH, device="cuda"))


def lazy_optimizer_state(trainer):
    heads = [nn.Linear(WIDTH, WIDTH).cuda() for _ in range(10)]
    optimizer = torch.optim.Adam([p for head in heads for p in head.parameters()])
    for step in range(varied(200)):
        head = heads[min(step // 8, len(heads) - 1)]
        head(torch.randn(64, WIDTH, device="cuda")).sum().backward()
        optimizer.step()
        optimizer.zero_grad()


def bounded_cache(trainer):
    steps = varied(200)
    cache = collections.deque(maxlen=steps * 3 // 4)
    for _ in range(steps):
        trainer.step()
        cache.append(torch.zeros(1 << 16, device="cuda"))


def random_cache(trainer):
    cache = {}
    for _ in range(varied(400)):
        trainer.step()
        cache.setdefault(random.randrange(64), torch.zeros(1 << 16, device="cuda"))


def gradient_accumulation(trainer):
    for step in range(varied(400)):
        trainer.loss().backward()
        if step % 8 == 7:
            trainer.update()


def varying_shapes(trainer):
    for _ in range(varied(300)):
        batch = torch.randn(random.randrange(16, 4096), WIDTH, device="cuda")
        output = trainer.model(batch)
        output.sum().backward()
        trainer.update()


def periodic_evaluation(trainer):
    for step in range(1, varied(200) + 1):
        trainer.step()
        if step % 50 == 0:
            with torch.no_grad():
                predictions = [trainer.loss(2048) for _ in range(60)]
                torch.stack(predictions).mean().item()


def losses_cleared_each_epoch(trainer):
    losses = []
    for step in range(varied(290)):
        if step % 100 == 0:
            losses.clear()
        losses.append(trainer.step().detach())


def garbage_collected_now_and_then(trainer):
    gc.disable()
    for step in range(varied(300)):
        cycle = [trainer.step()]
        cycle.append(cycle)
        if step % 23 == 0:
            gc.collect()


def data_loaded_then_used(trainer):
    batches = [torch.randn(64, WIDTH, device="cuda") for _ in range(100)]
    with torch.no_grad():
        for batch in batches:
            trainer.model(batch)


def buffer_refilled_from_another_line(trainer):
    buffer = collections.deque((torch.zeros(1 << 14, device="cuda") for _ in range(300)), 300)
    for _ in range(varied(200)):
        trainer.step()
        buffer.append(torch.ones(1 << 14, device="cuda"))


def failure_that_is_caught(trainer):
    try:
        torch.empty(1 << 40, device="cuda")
    except torch.OutOfMemoryError:
        for _ in range(varied(50)):
            trainer.step()


run(
    one_linear_layer,
    lazy_optimizer_state,
    bounded_cache,
    random_cache,
    gradient_accumulation,
    varying_shapes,
    periodic_evaluation,
    losses_cleared_each_epoch,
    garbage_collected_now_and_then,
    data_loaded_then_used,
    buffer_refilled_from_another_line,
    failure_that_is_caught,
)
