"""Makes 300 arrays, among other processes. usage: processes.py worker|failing|read"""

import contextlib
import multiprocessing
import os
import subprocess
import sys
import time

READER = """
import sqlite3, sys
database = sqlite3.connect("trace.db", timeout=2, isolation_level=None)
database.execute("BEGIN")
database.execute("SELECT count(*) FROM chunks").fetchall()
try:
    database.execute("DELETE FROM strings")
except sqlite3.OperationalError as error:
    print(error, flush=True)
sys.stdin.read()
"""


def make(count, kept=[]):  # noqa: B006
    import cupy

    kept += [cupy.ndarray() for _ in range(count)]


if sys.argv[1] == "worker":
    worker = multiprocessing.get_context("fork").Process(target=make, args=(300,))
    worker.start()
    worker.join()
elif sys.argv[1] == "failing":
    make(100)
    with contextlib.suppress(OSError):
        subprocess.run(["/no/such/program"])
    make(100)
    with contextlib.suppress(OSError):
        os.execv("/no/such/program", ["program"])
    make(100)
else:
    make(100)
    time.sleep(0.5)
    # It holds its lock until this process is gone.
    reader = subprocess.Popen(
        [sys.executable, "-c", READER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    os.dup(reader.stdin.fileno())
    print(reader.stdout.readline())
    make(100)
    time.sleep(2)
    make(100)
