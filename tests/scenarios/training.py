"""What the small scenarios share: a model, and one step of its training."""

import sys

import torch
from torch import nn

import calm_exit  # noqa: F401

WIDTH = 256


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
    """Runs the scenario that the command line names."""
    by_name = {scenario.__name__: scenario for scenario in scenarios}
    by_name[sys.argv[1]](Trainer())
