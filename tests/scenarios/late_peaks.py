"""Long jobs whose peak comes late. usage: late_peaks.py CASE [late]

With `late` each takes 20 GiB at some point, and without it next to nothing.
"""

import itertools
import logging
import sys
import time

import torch
from torch.utils.data import DataLoader, Dataset, TensorDataset

import calm_exit  # noqa: F401
from building_blocks import mlp, update

LATE = "late" in sys.argv
network = mlp(64, 2)
optimizer = torch.optim.AdamW(network.parameters())


def spike():
    torch.empty(20 << 30 if LATE else 1, dtype=torch.uint8, device="cuda")


def train(batch):
    update(optimizer, network(batch.cuda()).square().mean())


def loader(batches):
    return DataLoader(TensorDataset(torch.zeros(1, 64).expand(2 * batches, 64)), batch_size=2)


def validation_after_a_million():
    for (batch,) in loader(1_000_000):
        train(batch)
    spike()


def by_step_count():
    step, batches = 0, loader(937)
    for _ in range(50):
        for (batch,) in batches:
            train(batch)
            step += 1
            if step % 20_000 == 0:
                spike()
    assert step == 50 * 937


def in_one_epoch():
    for epoch in range(200):
        for (batch,) in loader(500):
            train(batch)
        if epoch == 120:
            spike()


class Schedule:
    def __init__(self):
        self.steps = 0

    def advance(self):
        self.steps += 1
        if self.steps % 1000 == 0:
            self.evaluate()

    def evaluate(self):
        if self.steps > 30_500:
            spike()


def in_a_method():
    schedule, step = Schedule(), 0
    while step < 100_000:
        train(torch.zeros(2, 64))
        schedule.advance()
        step = step + 1


def after_accumulating():
    updates = 0
    for i, (batch,) in enumerate(loader(100_000)):
        network(batch.cuda()).mean().backward()
        if (i + 1) % 8 == 0:
            optimizer.step()
            optimizer.zero_grad()
            updates += 1
            if updates == 7_777:
                spike()


class Texts(Dataset):
    def __len__(self):
        return 1500

    def __getitem__(self, index):
        return torch.zeros(700 if index == 1311 else 8 + index % 50, 64)


def one_long_batch():
    for batch in DataLoader(Texts(), batch_size=None, num_workers=1):
        train(batch)
        if batch.shape[0] > 600:
            spike()


def gathers_on_the_host():
    features = []
    with torch.no_grad():
        for (batch,) in loader(20_000):
            features.append(network(batch.cuda()).cpu())
    assert len(torch.cat(features)) == 40_000
    spike()


def keeps_each_result():
    kept = []
    for _ in range(30_000):
        kept.append(torch.empty(1 << 20 if LATE else 1 << 10, dtype=torch.uint8, device="cuda"))


def by_the_clock():
    start = time.time()
    for _ in range(100_000):
        train(torch.zeros(2, 64))
        if time.time() - start > 3600:
            spike()  # mark: by_the_clock


def many_layers():
    layers = [mlp(64, 1) for _ in range(24)]
    hidden = torch.zeros(2, 64, device="cuda")
    for layer in layers:
        hidden = layer(hidden)
        time.sleep(0.2)
    spike()


def exits_in_a_step():
    network(torch.zeros(2, 64, device="cuda"))
    sys.exit(3)


def endless():
    for _ in itertools.count():
        train(torch.zeros(2, 64))
    spike()  # mark: endless


def swallows_a_failure():
    try:
        train(torch.zeros(2, 64))
        train(torch.zeros(2, 63))
    except RuntimeError:
        logging.exception("the step failed")


def tries_again():
    for width in 63, 64, 64:
        try:
            train(torch.zeros(2, width))
        except RuntimeError:
            logging.exception("the step failed")


globals()[sys.argv[1]]()
