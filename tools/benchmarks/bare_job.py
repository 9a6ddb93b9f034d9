"""Drives bare_pool.c from 20 Python frames down, as deep as a layer of a model is.

usage: bare_job.py time THREADS LIVE_BLOCKS   prints nanoseconds for an allocation and for a launch
       bare_job.py train EVENTS LEAK_EVERY    prints its peak of resident KiB
"""

import ctypes
import statistics
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

ALLOCATE, LAUNCH, FREE = range(3)
DEPTH = 20
BURST = 500
# Far more than any real job makes, and few enough for the writer to keep up with on a shared core.
EVENTS_PER_SECOND = 2e6

pool = ctypes.CDLL(str(Path(__file__).resolve().parents[2] / "build/libc10_cuda_bare.so"))
pool.pool_act.restype = ctypes.c_double


def deep(work: Callable[[], None], depth: int = DEPTH - 3) -> None:
    return deep(work, depth - 1) if depth else work()


def time_calls(threads: int, live: int) -> None:
    pool.pool_start(live + threads * BURST)
    for first in range(0, live, 10 * BURST):
        pool.pool_act(ALLOCATE, first, min(10 * BURST, live - first))
        time.sleep(10 * BURST / EVENTS_PER_SECOND)
    times: list[list[float]] = [[], [], []]
    together = threading.Barrier(threads)

    def work() -> None:
        first = live + together.wait() * BURST
        for _ in range(320 // threads):
            together.wait()
            for action in ALLOCATE, LAUNCH, FREE:
                times[action].append(pool.pool_act(action, first, BURST))
            time.sleep(3 * BURST * threads / EVENTS_PER_SECOND)

    workers = [threading.Thread(target=deep, args=[work]) for _ in range(threads)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    # The lowest tenth, since a burst that shares its core with a neighbour takes twice as long.
    print(*(statistics.quantiles(times[action], n=10)[0] for action in (ALLOCATE, LAUNCH)))


def train(events: int, leak_every: int) -> None:
    steps = events // (3 * BURST)
    pool.pool_start(BURST + steps + 1)
    start = time.monotonic()
    for step in range(steps):
        pool.pool_act(ALLOCATE, 0, BURST)
        pool.pool_act(LAUNCH, 0, BURST)
        if leak_every and step % leak_every == 0:
            pool.pool_act(ALLOCATE, BURST + step, 1)
        pool.pool_act(FREE, 0, BURST)
        time.sleep(max(start + step * 3 * BURST / EVENTS_PER_SECOND - time.monotonic(), 0))
    print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


{"time": time_calls, "train": train}[sys.argv[1]](*map(int, sys.argv[2:]))
