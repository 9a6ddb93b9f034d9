"""For jobs that die in their first forward pass: the estimate of the whole step, against its peak
on a large card, and whether the job survives the advice to divide its batch."""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from common import ANALYZER, BUILD, ROOT, python_of, report

PYTHON = python_of("transformers")
JOB = [PYTHON, str(ROOT / "tests/scenarios/first_pass.py")]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--inference", action="store_true", help="with no graph, and a larger batch")
parser.add_argument("models", nargs="*", help="by default, all")
options = parser.parse_args()


def run(capacity: str, *arguments: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        device = [str(BUILD / "simgpu"), "--capacity", capacity, "--"]
        command = [
            *device,
            ANALYZER,
            "run",
            "--",
            *JOB,
            "infer" if options.inference else "train",
            *arguments,
        ]
        job = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        answer = report(f"{folder}/trace.db")
    if job.returncode and answer["verdict"] != "oom":
        sys.exit(job.stderr)
    return answer


def row(name: str) -> str:
    failure = run("3GiB", name)
    if failure["verdict"] != "oom":
        return f"{name:18}    fits"
    ratio = failure["need"]["likely_allocated"] / run("80GiB", name)["memory"]["peak_allocated"]
    outcome = "not advised"
    for change in failure["changes"]:
        parts = re.match(r"divide the batch size by (\d+)", change["text"])
        if parts and change["fits"]:
            after = run("3GiB", name, parts[1])
            outcome = f"by {parts[1]}: {'fails' if after['verdict'] == 'oom' else 'works'}"
    return f"{name:18}{ratio:8.2f} {'rough' * ('rough' in failure['need']['text']):8}{outcome}"


print(f"{'model':18}estimate / peak  a smaller batch")
with ThreadPoolExecutor(2) as pool:
    for line in pool.map(row, options.models or subprocess.check_output(JOB, text=True).split()):
        print(line, flush=True)
