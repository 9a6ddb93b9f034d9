"""What recording adds to a training step, beside PyTorch's own memory history.

A process for each recorder stays alive, and they take short turns, so that each meets the same
noise. A turn's cost is its time less that of the untraced process's turn in the same round. The
tracer's own threads wake by the clock, so they are measured while a job runs on, and at rest.
"""

from __future__ import annotations

import os
import random
import subprocess
import tempfile
import time

from common import (
    ANALYZER,
    HERE,
    IDLE_TOOL,
    TRACER,
    count_events,
    python_of,
    report,
    simulated,
    spread,
    timed,
)

ROUNDS = 100
TURNS_IN_A_ROW = 30
STEPS_IN_TURN = 9
REST_SECONDS = 5
RECORDERS = {
    "untraced": [],
    "simulated CUPTI alone": [IDLE_TOOL],
    "memory": [TRACER, "VRAMTRACE_LEVEL=memory", "VRAMTRACE_OUTPUT=memory.db"],
    "launches": [TRACER, "VRAMTRACE_OUTPUT=launches.db"],
    "full": [TRACER, "VRAMTRACE_LEVEL=full", "VRAMTRACE_OUTPUT=full.db"],
    "memory history": ["HISTORY=history.pickle"],
}


def ask(job: subprocess.Popen[str], word: str) -> float:
    assert job.stdin and job.stdout
    print(word, file=job.stdin, flush=True)
    return float(job.stdout.readline())


def helpers_per_step(job: subprocess.Popen[str]) -> float:
    before = ask(job, "helpers")
    for _ in range(TURNS_IN_A_ROW):
        ask(job, "turn")
    return (ask(job, "helpers") - before) / (TURNS_IN_A_ROW * STEPS_IN_TURN)


def compare(python: str, model: str) -> None:
    jobs = {
        name: subprocess.Popen(
            simulated(*variables, python, HERE / "turns.py", model, STEPS_IN_TURN),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for name, variables in RECORDERS.items()
    }
    for job in jobs.values():
        ask(job, "turn")
    turns: dict[str, list[float]] = {name: [] for name in jobs}
    chance = random.Random(1)
    for _ in range(ROUNDS):
        for name in chance.sample(list(jobs), len(jobs)):
            turns[name].append(ask(jobs[name], "turn"))
    print(f"{model}: an untraced step takes {spread(turns['untraced'])} ms")
    for name in list(jobs)[1:]:
        added = [own - plain for own, plain in zip(turns[name], turns["untraced"], strict=True)]
        helpers = helpers_per_step(jobs[name])
        print(f"  {name}: adds {spread(added)} ms, and {helpers:.2f} ms on the tracer's threads")
    before = ask(jobs["launches"], "helpers")
    time.sleep(REST_SECONDS)
    at_rest = (ask(jobs["launches"], "helpers") - before) / REST_SECONDS
    print(f"  at rest those threads take {at_rest:.1f} ms a second")
    for job in jobs.values():
        job.communicate()
    ours, theirs = map(os.path.getsize, ["launches.db", "history.pickle"])
    events = count_events(report("launches.db"))
    print(f"  {events} events in {ours} bytes; the pickle is {theirs / ours:.0f} times as large")
    # Taking turns spreads the steps over more commits, and each chunk pays for its first step.
    steps = (1 + ROUNDS + TURNS_IN_A_ROW) * STEPS_IN_TURN
    alone = simulated(TRACER, "VRAMTRACE_OUTPUT=alone.db", python, HERE / "turns.py", model, steps)
    subprocess.run(alone, input=b"turn\n", stdout=subprocess.DEVNULL, check=True)
    ours = os.path.getsize("alone.db")
    print(f"  with no turns, {ours} bytes; the pickle is {theirs / ours:.0f} times as large")
    print(f"  its report: {timed([ANALYZER, 'report', 'launches.db'], 5)}", flush=True)


for each in ["transformer", "resnet"]:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        compare(python_of("torch"), each)
