"""What holder scans cost a job with 10 million objects, beside gc.collect() and fork()."""

import subprocess
import tempfile

from common import HERE, TRACER, python_of, simulated

OBJECTS = 10_000_000

python = python_of("torch")
for kind in ["lists", "dict", "chain"]:
    with tempfile.TemporaryDirectory() as folder:
        job = simulated(
            TRACER, "VRAMTRACE_HOLDERS=1", python, HERE / "large_heap.py", kind, OBJECTS
        )
        print(f"{kind}:", subprocess.check_output(job, cwd=folder, text=True), end="", flush=True)
