"""Trains one of torchvision's networks. usage: classifier.py NETWORK OPTIMIZER BATCH [SIDE]"""

import sys

import torch
import torchvision

name, optimizer_name, batch = sys.argv[1], sys.argv[2], int(sys.argv[3])
side = int(sys.argv[4]) if sys.argv[4:] else 86
model = torchvision.models.get_model(name).cuda()
optimizer = getattr(torch.optim, optimizer_name)(model.parameters(), lr=0.001)
for _ in range(4):
    optimizer.zero_grad()
    images = torch.zeros(batch, 3, side, side, device="cuda")
    scores = model(images)
    loss = torch.nn.functional.cross_entropy(scores, torch.zeros(batch, dtype=torch.long).cuda())
    loss.backward()
    optimizer.step()
