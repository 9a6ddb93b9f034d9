"""The tracer's own CPU time in the job's thread, for one pool allocation and for one launch."""

import os
import subprocess
import sys
import tempfile

from common import HERE, IDLE_TOOL, TRACER, simulated, spread

ROUNDS = 7


def nanoseconds(tool: str, threads: int, live: int) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        command = simulated(tool, sys.executable, HERE / "bare_job.py", "time", threads, live)
        return [float(word) for word in subprocess.check_output(command, cwd=folder).split()]


print(f"CPU nanoseconds beyond an idle tool's, under 20 Python frames, on {os.cpu_count()} cores")
for threads, live in [(1, 0), (4, 0), (16, 0), (1, 1_000_000)]:
    runs = [
        [nanoseconds(tool, threads, live) for tool in (TRACER, IDLE_TOOL)] for _ in range(ROUNDS)
    ]
    allocation, launch = ([ours[i] - idle[i] for ours, idle in runs] for i in range(2))
    print(
        f"  {threads} threads, {live} live blocks:",
        f"an allocation {spread(allocation, 0)}, a launch {spread(launch, 0)}",
        flush=True,
    )
