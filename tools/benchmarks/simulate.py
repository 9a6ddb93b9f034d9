"""The time and the host's memory that simulate takes for a model of 7 billion parameters."""

import subprocess

from common import ANALYZER, HERE, ROOT, timed

python = subprocess.check_output([ROOT / "tools/env", "transformers"], text=True).strip()
job = [python, HERE / "seven_billion.py"]
print("its imports alone:", timed([*job, "imports"], 3))
print("until the peak has settled:", timed([ANALYZER, "simulate", "--card=B200", "--", *job], 3))
