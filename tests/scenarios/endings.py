"""Ends in one of several ways, and prints what PyTorch holds at the last moment.

usage: endings.py returns|exits|raises|goes_on|joins_a_thread
"""

import sys
import threading

import torch

ending = sys.argv[1]


def say_what_is_held():
    print(torch.cuda.memory_allocated(), flush=True)


def work():
    weights = torch.ones(1 << 20, device="cuda")
    for _ in range(10):
        (weights * 2).sum()
    if ending in ("goes_on", "joins_a_thread"):
        return
    say_what_is_held()
    if ending == "exits":
        sys.exit()
    if ending == "raises":
        raise ValueError


bias = torch.ones(1 << 10, device="cuda")
if ending == "goes_on":
    work()
    say_what_is_held()
elif ending == "joins_a_thread":
    worker = threading.Thread(target=work)
    worker.start()
    worker.join()
    say_what_is_held()
else:
    work()
