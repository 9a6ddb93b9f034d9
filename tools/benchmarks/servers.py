"""vLLM under simulate, against logs of vLLM 0.19 on H100s. usage: servers.py [PATTERN]

The figures in published/servers.csv are from llm-d-incubation/llm-d-planner, at commit d3121e0.
Its first 20 rows are random.Random(24).sample() of the 61 starts there that sized a cache, less
Kimi-VL, which needs code from its repository.
"""

from __future__ import annotations

import csv
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

from common import ANALYZER, BUILD, HERE, python_of

SETTINGS = "--gpu-memory-utilization=0.95 --no-enable-prefix-caching"
# The sandbox would throw it away, and simulate keeps bytecode of its own.
del os.environ["PYTHONPYCACHEPREFIX"]


def compare(title: str, row: dict[str, str]) -> None:
    python = Path(python_of("vllm-0.19"))
    folder = BUILD / "servers" / row["model"].replace(" ", "-")
    log_path = folder.with_name(re.sub(r"\W+", "-", title) + ".log")
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.check_call([python, HERE / "published/server_models.py", row["model"], folder])
    job = [str(python.with_name("vllm")), "serve", str(folder), f"--max-model-len={row['context']}"]
    job += [*SETTINGS.split(), *row["flags"].split()]
    if not (folder / "tokenizer.json").exists():
        job.append("--skip-tokenizer-init")
    start = time.monotonic()
    command = [ANALYZER, "simulate", "--json", "--no-changes", "--card=H100", "--", *job]
    with open(log_path, "w") as log:
        run = subprocess.run(command, stdout=subprocess.PIPE, stderr=log, check=False)
    answer = json.loads(run.stdout)
    requests = (answer.get("serving") or {}).get("kv_cache_tokens", 0) / int(row["context"])
    real = float(row["requests"])
    verdict = "right" if run.returncode == (row["starts"] == "no") else "WRONG"
    print(
        f"{title}: {requests:.2f} requests against {real}, {requests / real - 1:+.1%}; the verdict "
        f"is {verdict}; {time.monotonic() - start:.0f} s\n  {answer['summary']}",
        flush=True,
    )


with open(HERE / "published/servers.csv") as rows:
    for each in csv.DictReader(rows):
        name = f"{each['model']} at {each['context']} {each['flags']}".strip()
        if re.search("".join(sys.argv[1:]), name):
            compare(name, each)
