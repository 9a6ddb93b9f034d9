"""What simulate takes: for one step of a model of 8 billion parameters, and for whole jobs."""

import re
import subprocess
import tempfile
import time
from pathlib import Path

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

tutorial = re.findall(r"^```py\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text(), re.M | re.S)[0]
with tempfile.TemporaryDirectory() as folder:
    script = Path(folder, "finetune.py")
    script.write_text("import sys\n" + tutorial.replace("size=8", "size=int(sys.argv[1])"))
    for name, options, size in (
        ("its verdict", ["--no-changes"], "8"),
        ("its verdict and a change that fits", [], "8"),
        ("its largest batch", ["--largest=n"], "{n}"),
    ):
        start = time.monotonic()
        command = [ANALYZER, "simulate", "--card=T4", *options, "--", python, str(script), size]
        answer = subprocess.run(command, cwd=folder, capture_output=True, check=False)
        assert answer.returncode < 2, answer.stderr
        print(f"the tutorial's job, {name}: {time.monotonic() - start:.0f} s")
