"""Kills jobs at seeded random moments. Fails unless each trace opens and is consistent."""

import os
import random
import sqlite3
import struct
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from common import BUILD, TRACER, report, simulated

KILLS = 200
AT_ONCE = 20
LONGEST_SECONDS = 2
KEPT_BYTES = 4096


def kill(seed: int) -> tuple[float, bool]:
    """The seconds that were lost, and whether it came in the middle of a commit."""
    trace = Path(f"{seed}.db")
    # A failed allocation is committed at once, so half of the jobs are nearly always committing.
    habit = "steps_that_fail" if seed % 2 else "steps"
    command = simulated(TRACER, f"VRAMTRACE_OUTPUT={trace}", BUILD / "scenarios/habits", habit)
    with open(f"{seed}.times", "w+b") as log, subprocess.Popen(command, stdout=log) as job:
        while not log.tell():
            time.sleep(0.002)
        time.sleep(random.Random(seed).uniform(0, LONGEST_SECONDS))
        job.kill()
        job.wait()
        log.seek(0)
        times = [seconds for (seconds,) in struct.iter_unpack("d", log.read())]
    was_committing = Path(f"{trace}-journal").exists()
    answer = report(trace) if trace.exists() else None
    steps = (answer["events"]["kernels"] or 0) if answer else 0
    if answer:
        with closing(sqlite3.connect(trace)) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)], seed
        kept = (answer["memory"]["final_allocated"] or 0) / KEPT_BYTES
        assert kept in (steps, steps + 1) and steps <= len(times) + 1, (seed, answer)
        assert not answer["events"]["dropped"] and "damaged" not in str(answer["notices"]), seed
    return times[-1] - times[min(steps, len(times) - 1)], was_committing


with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(AT_ONCE) as pool:
    os.chdir(folder)
    losses, committing = zip(*pool.map(kill, range(KILLS)), strict=True)
print(f"{len(losses)} consistent, {sum(committing)} of them killed with a commit under way;")
print(f"the longest loss was {max(losses):.2f} s")
