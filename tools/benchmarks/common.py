"""What the benchmarks share: the programs, and how a command is measured."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
BUILD = ROOT / "build"
ANALYZER = str(BUILD / "analyzer")
TRACER = f"CUDA_INJECTION64_PATH={BUILD / 'libtracer.so'}"
# Takes the callbacks that the tracer does, and does nothing: the simulated CUPTI's own cost.
IDLE_TOOL = f"CUDA_INJECTION64_PATH={BUILD / 'libidle_tool.so'}"

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.update(PYTHONPYCACHEPREFIX=str(BUILD / "pycache"), VRAMTRACE_PROGRESS="0")


def simulated(*command: object) -> list[str]:
    """The command may begin with NAME=value. Following values would swamp what is measured."""
    return [str(BUILD / "simgpu"), "--no-values", "--", "env", *map(str, command)]


def python_of(environment: str) -> str:
    return subprocess.check_output([ROOT / "tools/env", environment], text=True).strip()


def report(*inputs: object) -> Any:
    return json.loads(subprocess.check_output([ANALYZER, "report", "--json", *map(str, inputs)]))


def count_events(answer: Any) -> int:
    kinds = ["allocations", "frees", "kernels", "copies", "memsets"]
    return sum(answer["events"][kind] or 0 for kind in kinds)


def measure(command: Sequence[object]) -> tuple[float, float]:
    """Seconds, and the peak of resident MiB, which is never under this Python's own."""
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def spread(values: Sequence[float], digits: int = 2) -> str:
    """The median, with the quartiles; of under eight values, with the range."""
    ordered = sorted(values)
    edge = len(ordered) // 4 if len(ordered) >= 8 else 0
    figures = statistics.median(ordered), ordered[edge], ordered[-1 - edge]
    return "{} ({} to {})".format(*(f"{figure:.{digits}f}" for figure in figures))


def timed(command: Sequence[object], rounds: int) -> str:
    runs = [measure(command) for _ in range(rounds)]
    return f"{spread([run[0] for run in runs])} s, {max(run[1] for run in runs):.0f} MiB"
