"""Tells whoever started the job what the simulation did. docs/simgpu.md lists the kinds."""

import contextlib
import os

_written: set[str] = set()


def note(kind: str, text: object = "") -> None:
    line = f"{kind} {' '.join(str(text).split())}\n"
    if line in _written or not os.environ.get("SIMGPU_NOTES"):
        return
    _written.add(line)
    with contextlib.suppress(OSError), open(os.environ["SIMGPU_NOTES"], "ab") as file:
        file.write(line.encode(errors="replace"))
