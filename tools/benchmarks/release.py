"""This build beside a released one, in turns: report, page, watch and the tracer's own cost.

usage: release.py [COMMIT]
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from common import BUILD, HERE, IDLE_TOOL, ROOT, measure, python_of, simulated

ROUNDS = 7
COMMIT = sys.argv[1] if len(sys.argv) > 1 else "07a3ab6"
OLD = BUILD / "releases" / COMMIT / "build"
ONE_CORE = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]


def build_release() -> None:
    OLD.parent.mkdir(parents=True, exist_ok=True)
    source = subprocess.check_output(["git", "-C", ROOT, "archive", COMMIT])
    subprocess.run(["tar", "-xC", OLD.parent], input=source, check=True)
    targets = {**os.environ, "TARGETS": "analyzer tracer"}
    subprocess.run([OLD.parent / "tools/build", "build"], env=targets, check=True)


def side_by_side(label: str, unit: str, take: Callable[[Path], float]) -> None:
    """The least of several tries, since a neighbour on the machine only ever adds."""
    pairs = [(take(OLD), take(BUILD)) for _ in range(ROUNDS)]
    old, new = (min(values) for values in zip(*pairs, strict=True))
    print(f"  {label}: {old:.3g} {unit} in {COMMIT}, {new:.3g} now; {old / new:.1f}x", flush=True)


def trace_of(build: Path) -> str:
    """Each reads what its own tracer wrote, since a newer one records more."""
    return "old.db" if build == OLD else "new.db"


def analyze(*words: str, cores: list[str]) -> Callable[[Path], float]:
    return lambda build: measure([*cores, build / "analyzer", *words, trace_of(build)])[0]


def first_screen(build: Path) -> float:
    start = time.perf_counter()
    with subprocess.Popen(
        [build / "analyzer", "watch", trace_of(build)], stdout=subprocess.PIPE
    ) as job:
        assert job.stdout
        job.stdout.readline()
        job.kill()
        return time.perf_counter() - start


def compare_analyzers(label: str, *job: object) -> None:
    for build in OLD, BUILD:
        Path(trace_of(build)).unlink(missing_ok=True)
        tracer = f"CUDA_INJECTION64_PATH={build / 'libtracer.so'}"
        command = simulated(tracer, f"VRAMTRACE_OUTPUT={trace_of(build)}", *job)
        subprocess.run(command, input=b"turn\n", stdout=subprocess.DEVNULL, check=True)
    decode = [*ONE_CORE, str(BUILD / "decode_only"), trace_of(BUILD)]
    events = subprocess.check_output(decode, text=True).strip()
    print(f"{label}, {events}: decoding alone {min(measure(decode)[0] for _ in range(3)):.3g} s")
    side_by_side("report, one core", "s", analyze("report", cores=ONE_CORE))
    side_by_side("report, all cores", "s", analyze("report", cores=[]))
    side_by_side(
        "with --html, one core", "s", analyze("report", "--html", "p.html", cores=ONE_CORE)
    )
    side_by_side("watch's first screen", "s", first_screen)


def nanoseconds(tool: str, action: int) -> float:
    Path("trace.db").unlink(missing_ok=True)
    command = simulated(tool, sys.executable, HERE / "bare_job.py", "time", 1, 0)
    return float(subprocess.check_output(command).split()[action])


def compare_tracers(label: str, action: int) -> None:
    idle = min(nanoseconds(IDLE_TOOL, action) for _ in range(ROUNDS))
    tool = "CUDA_INJECTION64_PATH={}/libtracer.so"
    side_by_side(label, "ns", lambda build: nanoseconds(tool.format(build), action) - idle)


build_release()
torch = python_of("torch")
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    compare_analyzers("made up", sys.executable, HERE / "bare_job.py", "train", 10**7, 100)
    compare_analyzers("PyTorch", torch, HERE / "turns.py", "transformer", 1700)
    print("the tracer, beyond an idle tool, under 20 Python frames")
    compare_tracers("an allocation", 0)
    compare_tracers("a launch", 1)
