"""Reads each export of trace.db with other people's code, and prints the bytes that it finds.

usage: check_exports.py
"""

import csv
import json
import pickle
import sqlite3
from pathlib import Path

from torch.cuda import _memory_viz

snapshot = pickle.loads(Path("out.pickle").read_bytes())
for view in (_memory_viz.segsum, _memory_viz.trace, _memory_viz.trace_plot):
    view(snapshot)
events = json.loads(Path("out.json").read_text())["traceEvents"]
with open("out.csv", newline="") as file:
    rows = list(csv.DictReader(file))
folded = Path("out.folded").read_text().splitlines()
found = {
    "final": sum(segment["allocated_size"] for segment in snapshot["segments"]),
    "peak": max(event["args"]["allocated"] for event in events if event["name"] == "memory"),
    "kernels": sum(event.get("cat") == "kernel" for event in events),
    "launches": sum(row["kind"] == "launch" for row in rows),
    "folded": sum(int(line.rsplit(" ", 1)[1]) for line in folded),
    "timed": sqlite3.connect("out.sqlite").execute("SELECT count(*) FROM kernels").fetchone()[0],
}
print(json.dumps(found))
