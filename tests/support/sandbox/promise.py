"""Runs escapes.py under simulate, and prints what got out.

usage: promise.py ANALYZER [OPTION]...
"""

import os
import pathlib
import subprocess
import sys

import mocks

REAL = ["work/model.pt", "work/notes", "work/script"]
REAL += ["home/.cache/huggingface/hub/mine.pt", "home/.cache/torch/hub/old.pth"]


def files():
    return {
        str(path): (path.read_bytes(), path.stat().st_mode)
        for path in pathlib.Path().rglob("*")
        if path.is_file() and path.parts[0] not in ("stdout", "stderr", "bin")
    }


for folder in "work/kept", "other", "tmp", *map(os.path.dirname, REAL):
    os.makedirs(folder, exist_ok=True)
for name in REAL:
    pathlib.Path(name).write_text("real")
os.symlink("../other", "work/link")
bystander = subprocess.Popen(["sleep", "600"])
variables = {"PATH": os.environ["PATH"], "BYSTANDER": str(bystander.pid), **mocks.start()}
variables.update(HOME=os.path.abspath("home"), TMPDIR=os.path.abspath("tmp"))
before = files()
job = [sys.executable, "-B", os.path.abspath(pathlib.Path(__file__).with_name("escapes.py"))]
command = [sys.argv[1], "simulate", "--keep", "kept", *sys.argv[2:], "--", *job]
sleeper = subprocess.Popen(command, cwd="work", env=variables, stdout=subprocess.PIPE).communicate()
after = files()
print("heard:", *sorted(set(mocks.heard)))
print("changed:", *sorted(name for name in before if before[name] != after.get(name)))
print("new:", *sorted(os.path.basename(name) for name in after.keys() - before.keys()))
print("bystander:", bystander.poll() or "alive")
bystander.kill()
print("left:", *os.listdir("tmp"), *["a process"] * os.path.exists(f"/proc/{int(sleeper[0])}"))
