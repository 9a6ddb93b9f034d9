"""How the time to merge a job's traces, and its nodes' summaries, follows the number of ranks."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing

from common import ANALYZER, BUILD, TRACER, report, simulated, timed

RANKS_ON_NODE = 8
LEAKING_RANK = 77


def add_node(first: int) -> None:
    paths = [f"traces/{rank}.db" for rank in range(first, first + RANKS_ON_NODE)]
    for rank, path in enumerate(paths, first):
        shutil.copy("static.db" if rank == LEAKING_RANK else "fixed.db", path)
        with closing(sqlite3.connect(path)) as trace, trace:
            trace.execute("REPLACE INTO run VALUES ('rank', ?)", [rank])
    subprocess.run([ANALYZER, "summarize", "-o", f"nodes/{first}.json", *paths], check=True)


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    os.mkdir("traces")
    os.mkdir("nodes")
    for variant in "static", "fixed":
        job = [f"VRAMTRACE_OUTPUT={variant}.db", BUILD / "scenarios/dropout", variant]
        subprocess.run(simulated(TRACER, *job), check=True)
    for count in 128, 256, 512, 1024:
        for start in range(len(os.listdir("traces")), count, RANKS_ON_NODE):
            add_node(start)
        for inputs in "traces", "nodes":
            print(f"{count} ranks, from {inputs}: {timed([ANALYZER, 'report', inputs], 5)}")
    print(f"a node's summary: {os.path.getsize('nodes/0.json')} bytes")
    print(report("nodes")["summary"])
