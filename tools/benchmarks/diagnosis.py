"""Runs every scenario of a scoreboard on the simulated device, and says how each was diagnosed."""

from __future__ import annotations

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from common import BUILD, ROOT

SCENARIOS = ROOT / "tests" / "scenarios"
NO_PYTHON = 3  # from tools/env
TIGHT_BUDGET_BYTES = 50000


class Row(NamedTuple):
    environment: str
    options: str
    command: str
    verdict: str
    kind: str
    mark: str
    holder: str
    change: str = ""


class Score(NamedTuple):
    row: Row
    seed: int
    fault: str | None  # None if it was skipped
    holder_fault: str = ""


def read_rows(path: Path) -> list[Row]:
    lines = [line for line in path.read_text("utf-8").splitlines() if line and line[0] != "#"]
    return [Row(*(cell.strip() for cell in line.split("|"))) for line in lines]


@cache
def python_for(environment: str) -> Path | None:
    found = subprocess.run([ROOT / "tools" / "env", environment], stdout=subprocess.PIPE, text=True)
    if found.returncode == NO_PYTHON:
        return None
    found.check_returncode()
    return Path(found.stdout.splitlines()[-1])


def command_for(row: Row, seed: int, python: Path | None) -> list[str | Path]:
    chance = random.Random(f"{seed} {row.command}")

    def words(text: str) -> list[str]:
        text = re.sub(
            r"{(\d+)}", lambda at: str(round(int(at[1]) * chance.uniform(0.7, 1.5))), text
        )
        return [str(BUILD / "scenarios" / w) if w.endswith(".so") else w for w in text.split()]

    program, *arguments = words(row.command)
    job: list[str | Path] = (
        [python, "-I", "-S", ROOT / "tests/support/warm_torch.py", SCENARIOS / program]
        if python and row.environment == "torch"
        else [python, SCENARIOS / program]
        if python
        else [BUILD / "scenarios" / program]
    )
    return [
        BUILD / "simgpu",
        *words(row.options),
        "--",
        BUILD / "analyzer",
        "run",
        "--",
        *job,
        *arguments,
    ]


def report_on(row: Row, seed: int, python: Path | None, is_folded: bool) -> Any:
    libraries = python.parent.parent.glob("lib/*/site-packages/nvidia/*/lib") if python else ()
    with tempfile.TemporaryDirectory() as folder:
        variables = dict(os.environ, SCENARIO_SEED=str(seed), CUPY_CACHE_DIR=folder)
        if row.environment != "torch":
            variables["LD_LIBRARY_PATH"] = ":".join(map(str, libraries))
        subprocess.run(
            command_for(row, seed, python), cwd=folder, env=variables, capture_output=True
        )
        trace = "folded.db" if is_folded else "trace.db"
        if is_folded:
            subprocess.run([BUILD / "refold", trace, str(TIGHT_BUDGET_BYTES)], cwd=folder)
        answer, text = (
            subprocess.run(
                [BUILD / "analyzer", "report", *form, trace], cwd=folder, capture_output=True
            )
            for form in (["--json"], [])
        )
    if answer.returncode:
        return None
    # Only the text has every key of a dict in a holder's path.
    holder = re.search(r"^   held by +(.*)", text.stdout.decode(), re.M)
    return {**json.loads(answer.stdout), "holder": holder and holder[1]}


def fault_in(row: Row, report: Any) -> str:
    if not report:
        return "no trace"
    first: Any = report["findings"][0] if report["findings"] else {"kind": "", "sites": []}
    if first["kind"] != row.kind or row.verdict not in ("", report["verdict"]):
        return f"{report['verdict']}, {first['kind'] or 'no finding'}"
    shown = [line for site in first["sites"][:2] for line in (site, site["caller"]) if line]
    sources = [line["source"] or "" for line in shown]
    if row.mark and not any(source.endswith(f"mark: {row.mark}") for source in sources):
        return f"at {sources[0]}"
    change = report["changes"][0]["change"] if report["changes"] else "none"
    if row.change not in ("", change):
        return f"advises {change}"
    return ""


def score(row: Row, seed: int, is_folded: bool) -> Score:
    python = None if row.environment == "cuda" else python_for(row.environment)
    if not python and row.environment != "cuda":
        return Score(row, seed, None)
    report = report_on(row, seed, python, is_folded)
    holder = report and report["holder"] or "nothing"
    return Score(
        row, seed, fault_in(row, report), "" if row.holder in holder else f"held by {holder}"
    )


def tally(what: str, scores: list[Score], count: int) -> None:
    print(
        f"{what}: {count} of {len(scores)} runs of {len({each.row for each in scores})} scenarios"
    )


def commit_number() -> int:
    """0 outside a checkout."""
    git = subprocess.run(["git", "-C", ROOT, "rev-parse", "HEAD"], capture_output=True, text=True)
    return int(git.stdout, 16) if git.returncode == 0 else 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/bench diagnosis", description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1], help="default: 1")
    parser.add_argument("--only", default="", help="a pattern for the environment and command")
    parser.add_argument("--every", type=int, default=1, help="one row in so many, by the commit")
    parser.add_argument("--board", type=Path, default=SCENARIOS / "scoreboard.txt")
    parser.add_argument("--folded", action="store_true", help="fold each trace first")
    options = parser.parse_args()
    rows = [
        r
        for r in read_rows(options.board)
        if re.search(options.only, f"{r.environment} {r.command}")
    ]
    rows = rows[commit_number() % min(options.every, len(rows) or 1) :: options.every]
    if not rows:
        parser.error("no scenario matches")
    scores = []
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        runs = [pool.submit(score, r, s, options.folded) for s in options.seeds for r in rows]
        for each in (run.result() for run in runs):
            fault = each.fault or each.holder_fault
            result = "skipped" if each.fault is None else "WRONG" if fault else "right"
            expected = each.row.kind or "healthy"
            remark = f"seed {each.seed}: {fault}" if fault else f"seed {each.seed}"
            print(f"{result:8}{expected:15}{each.row.command}, {remark}", flush=True)
            scores += [] if each.fault is None else [each]
    faulty = [each for each in scores if each.row.kind]
    healthy = [each for each in scores if not each.row.kind]
    held = [each for each in scores if each.row.holder]
    print("\nOn the simulated device:")
    tally("right first findings", faulty, sum(not each.fault for each in faulty))
    tally("right holders", held, sum(not each.holder_fault for each in held))
    tally("false alarms", healthy, sum(bool(each.fault) for each in healthy))
    return any(each.fault or each.holder_fault for each in scores)


if __name__ == "__main__":
    sys.exit(main())
