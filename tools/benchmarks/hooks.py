"""The tracer's time in the job's threads for a block, in each framework's real wheel.

An operation takes a hundred times as long as its hook, so the hook cannot be timed by difference.
This counts perf's samples that fall in libtracer.so, less those of a job that only starts.
"""

import subprocess
import tempfile
from pathlib import Path

from common import ANALYZER, HERE, ROOT, report, simulated, spread

ENVIRONMENTS = ["torch", "tensorflow", "jax-cuda", "paddle", "megengine", "mindspore"]
OPERATIONS = 30_000
ROUNDS = 3
SAMPLE_NS = 100_000


def output(*command: object, folder: str | None = None) -> str:
    words = list(map(str, command))
    return subprocess.check_output(words, cwd=folder, text=True, stderr=subprocess.DEVNULL).strip()


def profile(environment: str, operations: int) -> tuple[int, int]:
    """Nanoseconds, and blocks."""
    python = output(ROOT / "tools/env", environment)
    libraries = f"{ROOT}/build/sim{output(python, ROOT / 'tests/support/cuda_wheels.py')}"
    job = [python, HERE / "hooks_job.py", environment.removesuffix("-cuda"), operations]
    settings = [f"LD_LIBRARY_PATH={libraries}", "VRAMTRACE_LEVEL=memory", "VRAMTRACE_HOLDERS=0"]
    with tempfile.TemporaryDirectory() as folder:
        perf = ["perf", "record", "-o", "perf.data", "-e", "cpu-clock:u", "-c", SAMPLE_NS, "--"]
        output(*perf, *simulated(*settings, ANALYZER, "run", "--", *job), folder=folder)
        samples = output(
            "perf", "script", "-i", "perf.data", "-F", "comm,ip,dso", folder=folder
        ).splitlines()
        ours = sum("libtracer.so" in row and "vramtrace" not in row.split()[0] for row in samples)
        return ours * SAMPLE_NS, report(Path(folder, "trace.db"))["events"]["allocations"]


print("CPU nanoseconds in the tracer, to allocate and free a block")
for environment in ENVIRONMENTS:
    start_ns, start_blocks = profile(environment, 0)
    runs = [profile(environment, OPERATIONS) for _ in range(ROUNDS)]
    each = [(ns - start_ns) / (blocks - start_blocks) for ns, blocks in runs]
    print(f"  {environment}: {spread(each, 0)}", flush=True)
