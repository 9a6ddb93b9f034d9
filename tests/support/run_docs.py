"""Runs each block of shell or Python in the manual that uses the product, beside the files that it
names. Blocks that install or build are tests/packages' to run. usage: run_docs.py SOURCE BUILD
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

SOURCE, BUILD = map(Path, sys.argv[1:])
ELSEWHERE = re.compile(r"^(pip|cmake|cpack|tools/|sudo) ?.*\n", re.M)
# A launcher's part here is only to start its command, as one rank or as two.
STAND_INS = {
    "vramtrace": f'exec "{BUILD}/analyzer" "$@"',
    "python": f'exec "{sys.executable}" "$@"',
    "srun": 'while [ "${1#-}" != "$1" ]; do shift; done; exec "$@"',
    "torchrun": "RANK=0 python train.py && RANK=1 python train.py",
}
ERROR = (
    "CUDA out of memory. Tried to allocate 486.00 MiB (GPU 0; 10.73 GiB total capacity; "
    "8.78 GiB already allocated; 23.62 MiB free; 1.07 GiB cached)\n"
)


def prepare(folder):
    (folder / "traces").mkdir(parents=True)
    (folder / "summaries").mkdir()
    for name in "trace.db", "control.db", "a.db", "b.db", "c.db", "traces/0.db", "traces/1.db":
        shutil.copy(SOURCE / "tests/traces/format-1-holders.db", folder / name)
    shutil.copy(SOURCE / "tests/scenarios/bare_python.py", folder / "train.py")
    (folder / "error.txt").write_text(ERROR)
    for kind, name in ("snapshot", "snapshot.pickle"), ("large_log", "train.log"):
        made_up = SOURCE / "tests/support/made_up.py"
        subprocess.run([sys.executable, made_up, kind, folder / name, "8"], check=True)


def run(page, language, block):
    shutil.rmtree("here", ignore_errors=True)
    shutil.copytree("files", "here")
    # The trace has a leak, which is what a check is there to find.
    block = re.sub(r"^vramtrace check .*?(?= *(#|$))", r"\g<0> || [ $? = 1 ]", block, flags=re.M)
    block = block.replace("vramtrace simulate", "vramtrace simulate --no-sandbox")
    block = block.replace("/path/to", str(BUILD))
    command = [BUILD / "simgpu", "--", *{"sh": ["bash", "-e"], "python": ["python"]}[language]]
    done = subprocess.run([*command, "-c", block], cwd="here", capture_output=True, text=True)
    assert done.returncode == 0, f"{page}:\n{block}\n{done.stderr}"


prepare(Path("files"))
Path("bin").mkdir()
for name, script in STAND_INS.items():
    Path("bin", name).write_text(f"#!/bin/sh\n{script}\n")
    Path("bin", name).chmod(0o755)
os.environ.update(
    PATH=f"{Path('bin').resolve()}:{os.environ['PATH']}",
    PYTHONPATH=SOURCE.joinpath("python").as_posix(),
)
count = 0
for page in [SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md"))]:
    text = page.read_text()
    for language, block in re.findall(r"^```(sh|python)\n(.*?)^```", text, re.M | re.S):
        if block := ELSEWHERE.sub("", block):
            run(page.name, language, block)
            count += 1
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists(), f"{page.name} links to {link}"
print(count)
