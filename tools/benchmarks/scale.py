"""How the job's memory, the trace, the report and the page follow the length of a run."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common import ANALYZER, HERE, TRACER, count_events, measure, report, simulated, timed

LEAK_EVERY = 100


def record(events: int, *variables: str) -> float:
    """The job's peak of resident MiB."""
    Path("trace.db").unlink(missing_ok=True)
    job = [sys.executable, HERE / "bare_job.py", "train", events, LEAK_EVERY]
    return int(subprocess.check_output(simulated(*variables, *job))) / 1024


def describe(label: str, added: float) -> None:
    answer = report("trace.db")
    print(
        f"{label}: {count_events(answer)} events, {answer['events']['dropped']} dropped;",
        f"adds {added:.0f} MiB to the job; {os.path.getsize('trace.db')} bytes;",
        f"{answer['steps']} steps, {answer['growth']['bytes_per_step']} bytes a step",
    )
    print(f"  report: {timed([ANALYZER, 'report', 'trace.db'], 3)}", flush=True)


def open_page() -> float:
    """Seconds beyond those that Chromium takes to start and show an empty page."""
    browser = ["chromium", "--headless", "--no-sandbox", "--log-level=3", "--screenshot"]
    pages = [Path("page.html").resolve().as_uri(), "data:,"]
    full, empty = (min(measure([*browser, page])[0] for _ in range(3)) for page in pages)
    return full - empty


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    untraced = record(10**6)
    for count in 10**6, 10**7, 10**8:
        describe("whole", record(count, TRACER) - untraced)
    seconds, mebibytes = measure([ANALYZER, "report", "--html", "page.html", "trace.db"])
    size = os.path.getsize("page.html")
    print(f"  its page: {size} bytes, in {seconds:.0f} s and {mebibytes:.0f} MiB")
    print(f"  Chromium shows it in {open_page():.1f} s", flush=True)
    describe("in 1 MiB", record(10**8, TRACER, "VRAMTRACE_BUDGET=1MiB") - untraced)
