"""The time and the host's memory that simulate takes for a model of 7 billion parameters."""

from common import ANALYZER, HERE, python_of, timed

python = python_of("transformers")
job = [python, HERE / "seven_billion.py"]
print("its imports alone:", timed([*job, "imports"], 3))
print("until the peak has settled:", timed([ANALYZER, "simulate", "--card=B200", "--", *job], 3))
