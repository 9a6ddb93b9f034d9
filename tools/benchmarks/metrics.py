"""`metrics` on one core, following 64 ranks that are running."""

import os
import re
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

from common import ANALYZER, BUILD, TRACER, count_events, report, simulated, spread

RANKS = 64
BLOCKS_A_STEP = 100
SECONDS = 60


def usage(pid: int) -> tuple[float, float]:
    """CPU seconds, and resident MiB."""
    fields = Path(f"/proc/{pid}/stat").read_text().split()
    seconds = (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
    return seconds, int(fields[23]) * os.sysconf("SC_PAGESIZE") / 2**20


with tempfile.TemporaryDirectory() as folder:
    job = TRACER, "VRAMTRACE_OUTPUT=%r.db", BUILD / "scenarios/paced"
    ranks = [
        subprocess.Popen(simulated(f"RANK={rank}", *job, rank % 2, BLOCKS_A_STEP), cwd=folder)
        for rank in range(RANKS)
    ]
    command = ["taskset", "-c", "0", ANALYZER, "metrics", "--listen", "0", folder]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as exporter:
        assert exporter.stderr
        url = re.findall(r"http\S+", exporter.stderr.readline())[0]
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        waits = []
        for _ in range(SECONDS):
            time.sleep(1)
            start = time.perf_counter()
            text = opener.open(url).read().decode()
            waits.append(1000 * (time.perf_counter() - start))
        seconds, resident = usage(exporter.pid)
        exporter.kill()
    Path(folder, "stop").touch()
    for rank in ranks:
        rank.wait()
    first = report(Path(folder, "0.db"))
    rate = RANKS * count_events(first) / first["run"]["seconds"]

growing = len(re.findall(r'verdict="growing"} 1', text))
print(
    f"{RANKS} ranks, {rate:,.0f} events a second in all; {growing} found to grow, of {RANKS // 2}"
)
print(f"  {100 * seconds / SECONDS:.1f}% of a core, {resident:.0f} MiB")
print(f"  a scrape: {spread(waits, 0)} ms, at worst {max(waits):.0f}; {len(text) // 1024} KiB")
