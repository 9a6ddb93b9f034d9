"""Prints a recording's totals as Python's own libraries find them, in the keys of `report --json`.

usage: totals.py FILE
"""

import csv
import gzip
import io
import itertools
import json
import pickle
import sqlite3
import sys
from pathlib import Path


def of_snapshot(path):
    snapshot = pickle.loads(path.read_bytes())
    totals = {
        "memory.final_allocated": sum(each["allocated_size"] for each in snapshot["segments"]),
        "memory.final_reserved": sum(each["total_size"] for each in snapshot["segments"]),
    }
    actions = [entry["action"] for history in snapshot["device_traces"] for entry in history]
    if actions:
        totals["events.allocations"] = actions.count("alloc")
        totals["events.frees"] = actions.count("free_requested")
    return totals


def of_profile(path):
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    totals = {"events.kernels": sum(each.get("cat", "").lower() == "kernel" for each in events)}
    memory = sorted((each for each in events if each["name"] == "[memory]"), key=lambda e: e["ts"])
    changes = [each["args"]["Bytes"] for each in memory if each["args"]["Device Type"] == 1]
    if changes:
        totals["events.allocations"] = sum(change > 0 for change in changes)
        levels = list(itertools.accumulate(changes))
        totals["memory.peak_allocated"] = max(levels) - min(0, *levels)
    return totals


def of_nsight(path):
    database = sqlite3.connect(f"file:{path}?immutable=1", uri=True)
    (kernels,) = database.execute("SELECT count(*) FROM CUPTI_ACTIVITY_KIND_KERNEL").fetchone()
    totals = {"events.kernels": kernels}
    table = "CUDA_GPU_MEMORY_USAGE_EVENTS"
    if database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchone():
        query = f"SELECT bytes * (1 - 2 * memoryOperationType) FROM {table} WHERE memKind > 1"
        changes = [change for (change,) in database.execute(query + " ORDER BY start")]
        totals["memory.peak_allocated"] = max(itertools.accumulate(changes))
    return totals


def of_smi(path):
    data = path.read_bytes()
    heading, *rows = csv.reader(io.StringIO(data.decode("utf-16" if data[0] > 127 else "utf-8")))
    column = next(i for i, name in enumerate(heading) if name.lower().strip()[7:11] == "used")
    used = [int(row[column].split()[0]) << 20 for row in rows if row]
    return {"memory.peak_reserved": max(used), "memory.final_reserved": used[-1]}


path = Path(sys.argv[1])
readers = {".pickle": of_snapshot, ".gz": of_profile, ".sqlite": of_nsight, ".csv": of_smi}
print(json.dumps(readers[path.suffix](path)))
