"""What simulate takes: for one step of a model of 8 billion parameters, and for whole jobs."""

import subprocess

from common import ANALYZER, BUILD, HERE, ROOT, python_of, spread, timed

python = python_of("transformers")
job = [python, str(HERE / "eight_billion.py")]
ways = {
    "on the bare device": [str(BUILD / "simgpu"), "--card=B200", "--no-values", "--"],
    "under simulate": [ANALYZER, "simulate", "--card=B200", "--whole-loops", "--"],
}
seconds: dict[str, list[float]] = {name: [] for name in ways}
for _ in range(3):
    for name, prefix in ways.items():
        output = subprocess.run([*prefix, *job, "7"], capture_output=True, text=True, check=False)
        seconds[name].append(float(output.stdout.split()[0]))
for name, values in seconds.items():
    print(f"a step {name}: {spread(values)} s")
simulate = [ANALYZER, "simulate", "--card=B200", "--"]
print("its imports alone:", timed([*job, "0"], 3))
print("a million of its steps:", timed([*simulate, *job, "1000000"], 3))
loader = [python, ROOT / "tests/scenarios/late_peaks.py", "validation_after_a_million"]
print("a million small steps from a DataLoader:", timed([*simulate, *loader], 3))
