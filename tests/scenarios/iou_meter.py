"""A segmentation job whose IoU is summed in a meter, autograd graph and all.

usage: iou_meter.py leaky|fixed [STEPS [PIXELS]]
"""

import sys

import torch
from torch import nn

import calm_exit  # noqa: F401


class AverageMeter:
    def __init__(self):
        self.sum = 0
        self.count = 0

    def update(self, value, count):
        self.sum += value * count
        self.count += count


def iou(logits, masks):
    probabilities = torch.sigmoid(logits)  # mark: saved
    overlap = (probabilities * masks).sum()
    return overlap / (probabilities.sum() + masks.sum() - overlap)


def train(is_fixed, steps=300, pixels=128):
    model = nn.Sequential(
        nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.Conv2d(16, 4, 1)
    ).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    meter = AverageMeter()
    for _ in range(steps):
        images = torch.rand(4, 3, pixels, pixels, device="cuda")
        masks = torch.rand(4, 1, pixels, pixels, device="cuda").round()
        logits = model(images)
        loss = nn.functional.binary_cross_entropy_with_logits(logits, masks.expand_as(logits))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        meter.update(iou(logits.detach() if is_fixed else logits, masks), len(images))


if __name__ == "__main__":
    train(sys.argv[1] == "fixed", *map(int, sys.argv[2:]))
