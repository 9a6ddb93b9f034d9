"""No change to the job: a mask of unknown values selects one element, and not every one."""

import os

from _simgpu.changes.job import Change


def on_start(_: Change) -> None:
    os.environ["SIMGPU_LEAST_CASE"] = "1"
