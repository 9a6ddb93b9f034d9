"""Jobs with which to compare `simulate` and a card. With no name, it lists them."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

NAMES = """mlp convolutions tuned_convolutions depthwise recurrent
attention autocast checkpointed compiled too_large"""


def train(model: Any, shape: tuple[int, ...], call: Callable[..., Any] | None = None) -> None:
    import torch

    optimizer = torch.optim.AdamW(model.cuda().parameters())
    for _ in range(4):
        (call or model)(torch.randn(shape, device="cuda")).float().square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()


def run(name: str) -> None:
    import torch
    from torch import nn
    from torch.utils.checkpoint import checkpoint_sequential

    torch.backends.cudnn.benchmark = name == "tuned_convolutions"
    if name in ("convolutions", "tuned_convolutions", "depthwise"):
        groups = 64 if name == "depthwise" else 1
        layers = [nn.Conv2d(64, 64, 3, padding=1, groups=groups), nn.BatchNorm2d(64), nn.ReLU()]
        train(nn.Sequential(nn.Conv2d(3, 64, 7, stride=2), *layers * 4), (32, 3, 224, 224))
    elif name == "recurrent":
        lstm = nn.LSTM(512, 512, 2)
        train(lstm, (256, 64, 512), lambda batch: lstm(batch)[0])
    elif name in ("attention", "autocast", "checkpointed"):
        model = nn.Sequential(
            *(nn.TransformerEncoderLayer(512, 8, batch_first=True) for _ in range(4))
        )
        calls: dict[str, Callable[..., Any]] = {
            "autocast": torch.autocast("cuda")(model.forward),
            "checkpointed": lambda batch: checkpoint_sequential(
                model, 4, batch, use_reentrant=False
            ),
        }
        train(model, (16, 1024, 512), calls.get(name))
    else:
        model = nn.Sequential(nn.Linear(1024, 4096), nn.GELU(), nn.Linear(4096, 1024))
        rows = torch.cuda.mem_get_info()[1] // (8 * 4096) if name == "too_large" else 16384
        train(model, (rows, 1024), torch.compile(model) if name == "compiled" else None)


if sys.argv[1:]:
    run(sys.argv[1])
else:
    print(NAMES)
