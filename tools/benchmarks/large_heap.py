"""Leaks a little beside a large heap, and prints its pauses. usage: large_heap.py KIND OBJECTS"""

import gc
import os
import resource
import sys
import time
from collections.abc import Callable

import torch

STEPS = 1500


def make_heap(kind: str, count: int) -> object:
    if kind == "dict":
        return {key: [] for key in range(count)}
    if kind == "lists":
        return [[] for _ in range(count)]
    # Nothing in a chain is a long container, so no part of it can be passed over.
    link: object = None
    for _ in range(count):
        link = [link]
    return link


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def fork() -> None:
    if os.fork() == 0:
        os._exit(0)


def resident_mebibytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


gc.disable()
kept = [torch.zeros(8, device="cuda")]


def step() -> None:
    kept.append(torch.zeros(8, device="cuda"))
    time.sleep(0.001)


heap = make_heap(sys.argv[1], int(sys.argv[2]))
before = resident_mebibytes()
pauses = [seconds(step) for _ in range(STEPS)]
print(
    f"the longest pause is {max(pauses):.2f} s, and all come to",
    f"{sum(pause for pause in pauses if pause > 0.005):.2f} s;",
    f"{resident_mebibytes() - before} MiB more;",
    f"gc.collect() takes {seconds(gc.collect):.2f} s, and fork() {seconds(fork):.2f} s",
    flush=True,
)
os._exit(0)
