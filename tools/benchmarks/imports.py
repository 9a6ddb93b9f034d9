"""How fast other tools' large files are reported on, and in how much memory. They are made up."""

import os
import subprocess
import sys
import tempfile

from common import ANALYZER, ROOT, timed

LOAD = "import pickle, sys; pickle.load(open(sys.argv[1], 'rb')); import os; os._exit(0)"


def compare(kind: str, size: int, rounds: int, peers: dict[str, list[str]]) -> None:
    with tempfile.NamedTemporaryFile() as file:
        generator = [sys.executable, str(ROOT / "tests/support/made_up.py")]
        subprocess.run([*generator, kind, file.name, str(size)], check=True)
        for name, command in {"report": [ANALYZER, "report"], **peers}.items():
            figures = timed([*command, file.name], rounds)
            print(
                f"{kind} of {os.path.getsize(file.name) / 1e6:.0f} MB, {name}: {figures}",
                flush=True,
            )


for steps in 130, 1300:
    compare("large_snapshot", steps, 3, {"pickle.load": [sys.executable, "-c", LOAD]})
for steps in 300, 3000:
    compare("large_profile", steps, 1, {})
for compiles in 1000, 10000:
    compare("large_log", compiles, 3, {})
