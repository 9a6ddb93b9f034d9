"""Prints what programs can rely on, a line each: commands, flags, JSON keys, variables, symbols and
functions. It reads the build, and the frozen traces. usage: interface.py SOURCE BUILD
"""

import json
import re
import subprocess
import sys
from pathlib import Path

SOURCE, BUILD = map(Path, sys.argv[1:])
TRACES = sorted((SOURCE / "tests/traces").iterdir())
HOLDERS, COMPILES = (
    SOURCE / f"tests/traces/format-1-{name}.db" for name in ("holders", "compiles")
)
QUESTIONS = [
    *(["report", trace] for trace in TRACES),
    ["report", SOURCE / "tests/traces"],
    ["fit", "--sizes", "1,2", "--predict", "3", "--limit", "8GiB", HOLDERS, HOLDERS],
    ["split", "--limit", "8GiB", HOLDERS],
    ["diff", HOLDERS, COMPILES],
    ["check", HOLDERS],
    ["watch", "--once", HOLDERS],
    ["simulate", "--", sys.executable, SOURCE / "tests/scenarios/bare_python.py"],
]


def run(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


def keys(value, path):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            # These hold a whole report.
            if key not in ("report", "reports"):
                yield from keys(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from keys(inner, f"{path}[]")


def promises():
    for command in re.findall(r"^  (\w+)", run(BUILD / "analyzer", "--help"), re.M):
        options = re.findall(
            r"^  (-\w)?(?:, )?(--[\w-]+)?", run(BUILD / "analyzer", command, "-h"), re.M
        )
        yield f"command {command}"
        yield from (f"flag {command} {flag}" for pair in options for flag in pair if flag)
    for command, *words in QUESTIONS:
        answer = json.loads(run(BUILD / "analyzer", command, "--json", *words) or "null")
        if command == "simulate":
            answer = {"simulation": answer["simulation"]}
        found = set(keys(answer, command))
        yield from (f"key {key}" for key in found if command != "watch" or key.count(".") == 1)
    for name in run("nm", "-D", "--defined-only", "-j", BUILD / "libtracer.so").split():
        yield f"symbol {name}"
    for program in "libtracer.so", "analyzer":
        for name in re.findall(rb"(VRAMTRACE_[A-Z_]+)(?=\0)", (BUILD / program).read_bytes()):
            yield f"variable {name.decode()}"
    for path, pattern in [
        ("include/vramtrace.h", r"^static inline void (\w+\(.*\)) {"),
        ("python/vramtrace/__init__.py", r'^    "(\w+)",'),
    ]:
        text = (SOURCE / path).read_text() if (SOURCE / path).exists() else ""
        yield from (f"function {name}" for name in re.findall(pattern, text, re.M))


print(*sorted(set(promises())), sep="\n")
