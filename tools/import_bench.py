"""Measures how fast large made-up recordings are reported on, and in how much memory."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LOAD = "import pickle, sys; pickle.load(open(sys.argv[1], 'rb')); import os; os._exit(0)"


def measure(command: list[str]) -> tuple[float, int]:
    """Seconds, and the peak of resident KiB."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss


def compare(kind: str, steps: int, rounds: int, peers: dict[str, list[str]]) -> None:
    with tempfile.NamedTemporaryFile() as file:
        maker = [sys.executable, str(ROOT / "tests/support/made_up.py")]
        subprocess.run([*maker, kind, file.name, str(steps)], check=True)
        commands = {"report": [str(ROOT / "build/analyzer"), "report"], **peers}
        runs = [[measure([*each, file.name]) for each in commands.values()] for _ in range(rounds)]
        for index, name in enumerate(commands):
            seconds = sorted(run[index][0] for run in runs)
            print(
                f"{kind} of {os.path.getsize(file.name) / 1e6:.0f} MB, {name}:",
                f"{statistics.median(seconds):.2f} s ({seconds[0]:.2f} to {seconds[-1]:.2f}),",
                f"{max(run[index][1] for run in runs) // 1024} MiB",
                flush=True,
            )


for steps in (130, 1300):
    compare("large_snapshot", steps, 5, {"pickle.load": [sys.executable, "-c", LOAD]})
for steps in (300, 3000):
    compare("large_profile", steps, 1, {})
