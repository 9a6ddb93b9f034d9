"""What the small scenarios share: a model, and one step of its training."""

import os
import random
import sys

import torch
from torch import nn

import calm_exit  # noqa: F401

_seed = os.environ.get("SCENARIO_SEED")
_random = random.Random(_seed)


def varied(number):
    """The number itself, or under SCENARIO_SEED one from 0.7 to 1.5 times as large."""
    return round(number * _random.uniform(0.7, 1.5)) if _seed else number


MIB = 1 << 20
WIDTH = varied(256)


class Trainer:
    def __init__(self):
        self.model = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 8)).cuda()
        self.optimizer = torch.optim.Adam(self.model.parameters())

    def loss(self, rows=64):
        return self.model(torch.randn(rows, WIDTH, device="cuda")).square().mean()  # mark: loss

    def update(self):
        self.optimizer.step()
        self.optimizer.zero_grad()

    def step(self, rows=64):
        loss = self.loss(rows)
        loss.backward()
        self.update()
        return loss


def run(*scenarios):
    """Runs the scenario that the command line names, with a Trainer if it takes one."""
    scenario = {scenario.__name__: scenario for scenario in scenarios}[sys.argv[1]]
    scenario(*([Trainer()] if scenario.__code__.co_argcount else []))
