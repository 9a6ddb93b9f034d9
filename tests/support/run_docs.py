"""Runs each block of shell or Python in the manual, beside the files that it names. A block of text
right after one is its output, in which figures may differ and "..." stands for anything.

Blocks that install or build are tests/packages' to run. Those on the tutorial's job need its model.
usage: run_docs.py SOURCE BUILD PYTHON [tutorial]
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

SOURCE, BUILD, PYTHON = map(Path, sys.argv[1:4])
IS_TUTORIAL = sys.argv[4:] == ["tutorial"]
SCENARIOS = SOURCE / "tests/scenarios"
TUTORIAL = SOURCE / "docs/tutorial.md"
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.M | re.S)
ELSEWHERE = re.compile(r"^(pip|cmake|cpack|tools/|sudo|build/) ?.*\n", re.M)
FIGURE = re.compile(r"\d[\d,.]*( ([KMGT]i)?B\b| (second|minute|hour)s?\b)?")
# A launcher's part here is only to start its command, as one rank or as two.
STAND_INS = {
    "vramtrace": f'exec "{BUILD}/analyzer" "$@"',
    "python": 'exec $JOBS_PYTHON "$@"',
    "srun": 'while [ "${1#-}" != "$1" ]; do shift; done; exec "$@"',
    "torchrun": "RANK=0 python train.py && RANK=1 python train.py",
}
WARM_PYTHON = f"{PYTHON} -I -S {SOURCE}/tests/support/warm_torch.py"
RECORD = """
mkdir traces summaries
vramtrace run -- python train.py leaky 100
vramtrace run -o control.db -- python train.py fixed 100
vramtrace run -o a.db -- python train.py fixed 6 100
vramtrace run -o b.db -- python train.py fixed 6 150
vramtrace run -o c.db -- python train.py fixed 6 200
RANK=2 vramtrace run -o traces/2.db -- python train.py leaky 30
for rank in 0 1 3; do RANK=$rank vramtrace run -o traces/$rank.db -- python train.py fixed 30; done
"""
ERROR = (
    "CUDA out of memory. Tried to allocate 486.00 MiB (GPU 0; 10.73 GiB total capacity; "
    "8.78 GiB already allocated; 23.62 MiB free; 1.07 GiB cached)\n"
)
IN_PLACE_OF = {
    # The job leaks. A check is there to find that, and simulate says so if it stops the job first.
    r"^vramtrace (check|simulate) .*?(?= *(#|$))": r"\g<0> || [ $? = 1 ]",
    # The sandbox would throw Python's bytecode away, and the tutorial's changes need it.
    r"vramtrace simulate": r"\g<0>" if IS_TUTORIAL else r"\g<0> --no-sandbox",
    r"/path/to": str(BUILD),
    r"^(vramtrace metrics --listen) \S+( \S+)": r"timeout 1 \1 0\2 || [ $? = 124 ]",
    r"^vramtrace inspect 4242": "vramtrace run -o now.db -- $TORCH serve.py >/dev/null & "
    "until [ -e ready -a -s now.db ]; do sleep 0.1; done; vramtrace inspect $!; touch stop; wait",
}


def execute(folder, language, block, python):
    program = {"sh": ["bash", "-e"], "python": [sys.executable]}[language]
    return subprocess.run(
        [BUILD / "simgpu", *["--card", "T4"] * IS_TUTORIAL, "--", *program, "-c", block],
        cwd=folder,
        env={**os.environ, "JOBS_PYTHON": str(python), "TORCH": str(PYTHON)},
        capture_output=True,
        text=True,
    )


def prepare(folder):
    folder.mkdir()
    script = re.search(r"^```py\n(.*?)^```", TUTORIAL.read_text(), re.M | re.S)
    (folder / "finetune.py").write_text(script[1])
    if IS_TUTORIAL:
        return
    job = (SCENARIOS / "iou_meter.py").read_text().replace("  # mark: saved", "")
    (folder / "train.py").write_text(job.replace("argv[1] ==", "argv[1:2] and sys.argv[1] =="))
    shutil.copy(SCENARIOS / "calm_exit.py", folder)
    shutil.copy(SCENARIOS / "waits_to_be_inspected.py", folder / "serve.py")
    (folder / "error.txt").write_text(ERROR)
    for kind, name in ("snapshot", "snapshot.pickle"), ("large_log", "train.log"):
        made_up = SOURCE / "tests/support/made_up.py"
        subprocess.run([sys.executable, made_up, kind, folder / name, "8"], check=True)
    execute(folder, "sh", RECORD, WARM_PYTHON).check_returncode()


def outline(text):
    return " ".join(FIGURE.sub("#", text).split())


def shows(output, shown):
    pieces = [re.escape(outline(piece)) for piece in shown.split("...")]
    return re.search(".*?".join(pieces), outline(output))


def run(language, block, shown, outputs):
    for pattern, replacement in IN_PLACE_OF.items():
        block = re.sub(pattern, replacement, block, flags=re.M)
    python = PYTHON if IS_TUTORIAL or re.search("simulate|doctor", block) else WARM_PYTHON
    if not shown and not IS_TUTORIAL:
        python = sys.executable
        shutil.copy(SCENARIOS / "bare_python.py", "here/train.py")
    key = block, python, Path("here/finetune.py").read_text()
    done = outputs[key] = outputs.get(key) or execute("here", language, block, python)
    if not (shows(done.stdout + done.stderr, shown) if shown else done.returncode == 0):
        return f"{block}\n{done.stdout}\n{done.stderr[-2000:]}"


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


Path("bin").mkdir()
for name, script in STAND_INS.items():
    Path("bin", name).write_text(f"#!/bin/sh\n{script}\n")
    Path("bin", name).chmod(0o755)
os.environ.update(
    PATH=f"{Path('bin').resolve()}:{os.environ['PATH']}",
    PYTHONPATH=SOURCE.joinpath("python").as_posix(),
)
prepare(Path("files"))
count, faults, outputs = 0, [], {}
for page in dict.fromkeys([TUTORIAL, SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md"))]):
    text = page.read_text()
    for index, (language, block, shown) in enumerate(BLOCK.findall(text)):
        if page != TUTORIAL or not index:
            shutil.rmtree("here", ignore_errors=True)
            shutil.copytree("files", "here")
        block = ELSEWHERE.sub("", block)
        if block and (page == TUTORIAL or "finetune.py" in block) == IS_TUTORIAL:
            count += 1
            if fault := run(language, block, shown, outputs):
                faults.append(f"{page.name}:\n{fault}")
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", text):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            faults.append(f"{page.name} links to {path}#{anchor}")
print(count)
sys.exit("\n".join(faults) or None)
