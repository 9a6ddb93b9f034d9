"""One language model's training, in which any change that a report advises can be taken.

usage: advice.py [SETTING=NUMBER]... [CHANGE[:PARTS]]...
"""

import io
import sys

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import calm_exit  # noqa: F401

SETTINGS = {
    **{"batch": 16, "length": 256, "width": 512, "layers": 8, "words": 512, "steps": 6},
    **{"resumes": 0, "evaluates": 0, "long_step": 0, "normalizes_last": 0},
    **{key: int(value) for key, _, value in (w.partition("=") for w in sys.argv if "=" in w)},
}
CHANGES = {key: int(parts or 1) for key, _, parts in (w.partition(":") for w in sys.argv[1:])}
WIDTH, WORDS = SETTINGS["width"], SETTINGS["words"]


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.up = nn.Linear(WIDTH, 4 * WIDTH)
        self.down = nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, hidden):
        if SETTINGS["normalizes_last"]:
            return self.norm(hidden + self.down(nn.functional.gelu(self.up(hidden))))
        return hidden + self.down(nn.functional.gelu(self.up(self.norm(hidden))))


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(WORDS, WIDTH)
        self.blocks = nn.ModuleList(Block() for _ in range(SETTINGS["layers"]))
        self.head = nn.Linear(WIDTH, WORDS, bias=False)

    def loss_of(self, hidden, tokens):
        return nn.functional.cross_entropy(self.head(hidden).flatten(0, 1), tokens.flatten())

    def forward(self, tokens):
        hidden = self.embedding(tokens)
        for block in self.blocks:
            if "checkpointing" in CHANGES:
                hidden = checkpoint(block, hidden, use_reentrant=False)
            else:
                hidden = block(hidden)
        if "chunked-loss" not in CHANGES:
            return self.loss_of(hidden, tokens)
        pairs = zip(hidden.chunk(8, 1), tokens.chunk(8, 1), strict=True)
        return sum(checkpoint(self.loss_of, *pair, use_reentrant=False) for pair in pairs)


def batch_of(size, length):
    return torch.randint(WORDS, (size, length), device="cuda")


def train(network, optimizer):
    parts = CHANGES.get("batch", 1)
    length = SETTINGS["length"] // CHANGES.get("input-size", 1)
    for step in range(1, SETTINGS["steps"] + 1):
        is_long = step == SETTINGS["long_step"] and "max-length" not in CHANGES
        for _ in range(parts):
            tokens = batch_of(SETTINGS["batch"] // parts, length * (6 if is_long else 1))
            with torch.autocast("cuda", torch.bfloat16, enabled="16-bit" in CHANGES):
                loss = network(tokens)
            loss.backward()
        optimizer.step()
        optimizer.zero_grad()


def evaluate(network):
    network.eval()
    with torch.set_grad_enabled("no-grad" not in CHANGES):
        for _ in range(4):
            loss = network(batch_of(SETTINGS["batch"], SETTINGS["length"]))  # mark: evaluation
            loss.item()


def main():
    with torch.device("cuda"):
        network = Network()
    if SETTINGS["resumes"]:
        file = io.BytesIO()
        torch.save({name: value.cpu() for name, value in network.state_dict().items()}, file)
        file.seek(0)
        saved = torch.load(file, map_location="cuda")  # mark: checkpoint
        network.load_state_dict(saved)
        if "release" in CHANGES:
            del saved
    train(network, torch.optim.AdamW(network.parameters(), fused="optimizer" in CHANGES or None))
    if SETTINGS["evaluates"]:
        evaluate(network)


main()
