"""A server whose data and settings have made-up secrets in them."""

import sys

import torch

sessions = {}


def handle(key, token):
    torch.cuda.nvtx.range_push(f"load {key}")
    sessions.setdefault(key, []).append(torch.zeros(1 << 18, device="cuda"))
    torch.cuda.nvtx.range_pop()


scale = torch.compile(lambda x, prompt: x + len(prompt), backend="eager")
user, question = (word[::-1] for word in sys.argv[1:3])
for step in range(200):
    handle(user, token="MADEUPliteral")
    if step % 20 == 0:
        scale(torch.zeros(4, device="cuda"), question + "?" * step)
