"""Holds two things, and waits in an event loop. It prints the signals that it got."""

import asyncio
import signal
from pathlib import Path

import torch

seen = []
for number in signal.SIGUSR1, signal.SIGUSR2, signal.SIGURG, signal.SIGRTMIN:
    signal.signal(number, lambda number, _: seen.append(number))


async def serve():
    while not Path("stop").exists():
        await asyncio.sleep(0.05)


table = torch.ones(8 << 20, device="cuda")
sessions = {name: torch.ones(1 << 20, device="cuda") for name in "abc"}
Path("ready").touch()
asyncio.run(serve())
print(seen)
