"""simulate, against the peaks that others measured on real GPUs. usage: fits.py [PATTERN]"""

from __future__ import annotations

import csv
import json
import re
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from common import ANALYZER, HERE, python_of

UNITS = {"B": 1, "MiB": 1 << 20, "GiB": 1 << 30}
FIGURES = {"total": "total", "peak_reserved": "reserved", "peak_allocated": "allocated"}
PYTHON = python_of("transformers")


def compare(row: dict[str, str]) -> tuple[float, bool]:
    """The error, and whether the truth is in the range."""
    command = [ANALYZER, "simulate", "--json", "--steps=4", *row["options"].split(), "--", PYTHON]
    run = subprocess.run(
        command + row["script"].split(), cwd=HERE / "published", capture_output=True, text=True
    )
    if run.returncode not in (0, 1):
        sys.exit(f"{row['job']}:\n{run.stderr[-3000:]}")
    need = json.loads(run.stdout)["need"]
    truth, ours = float(row["published"]) * UNITS[row["unit"]], need[row["figure"]]
    # The range is of the total, so what the published figure leaves out is taken from ours.
    is_inside = need["low"] <= truth + need["total"] - ours <= need["high"]
    cells = [row["job"], row["source"], FIGURES[row["figure"]], f"{truth / 2**30:.2f}"]
    cells += [f"{ours / 2**30:.2f}", f"{ours / truth - 1:+.1%}", "yes" if is_inside else "no"]
    print(f"| {' | '.join(cells)} |", flush=True)
    return abs(ours / truth - 1), is_inside


with open(HERE / "published/peaks.csv") as file:
    rows = [row for row in csv.DictReader(file) if re.search("".join(sys.argv[1:]), row["job"])]
print(
    "| job | source | figure | published, GiB | simulated | error | in range |\n" + "|---" * 7 + "|"
)
with ThreadPoolExecutor(2) as pool:
    errors, inside = zip(*pool.map(compare, rows), strict=True)
print(
    f"median error {statistics.median(errors):.1%}, worst {max(errors):.1%},",
    f"over 10% in {sum(error > 0.1 for error in errors)}; in range in {sum(inside)} of {len(rows)}",
)
