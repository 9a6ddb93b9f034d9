"""Recording this very process, and a report that a notebook shows inline."""

from __future__ import annotations

import ctypes
import html
import json
import os
import subprocess
import time
from pathlib import Path
from typing import Any

from vramtrace._files import analyzer_path, tracer_path
from vramtrace._marks import find_marks

COMMIT_SECONDS = 1.0
PAGE_PIXELS = 900

_own_trace: list[Path] = []


def _has_cuda_started() -> bool:
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return False
    return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0)


def record(path: str | os.PathLike[str] = "trace.db") -> Path:
    """Records this process from its first use of CUDA, and returns the trace's path.

    If a file has that name, the trace gets a number, as in trace.2.db.
    """
    if _own_trace:
        return _own_trace[0]
    if _has_cuda_started():
        raise RuntimeError("CUDA has started already. Restart, and call vramtrace.record() first")
    trace = wanted = Path(path).resolve()
    number = 1
    while trace.exists():
        number += 1
        trace = wanted.with_name(f"{wanted.stem}.{number}{wanted.suffix}")
    tracer = str(tracer_path())
    os.environ.update(CUDA_INJECTION64_PATH=tracer, VRAMTRACE_OUTPUT=str(trace).replace("%", "%%"))
    os.environ.setdefault("NVTX_INJECTION64_PATH", tracer)
    os.environ.setdefault("VRAMTRACE_HOLDERS", "1")
    ctypes.PyDLL(tracer).vramtrace_load_helper()
    find_marks.cache_clear()
    _own_trace.append(trace)
    return trace


class Report:
    """As text, what `vramtrace report` prints; in a notebook, its page."""

    def __init__(self, inputs: list[str]) -> None:
        self._inputs = inputs
        self._text = self._ask()

    def _ask(self, *options: str) -> str:
        answer = subprocess.run(
            [analyzer_path(), "report", *options, "--", *self._inputs],
            env=dict(os.environ, VRAMTRACE_PROGRESS="0"),
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        if not answer.stdout:
            raise ValueError(answer.stderr.strip())
        return answer.stdout

    def as_dict(self) -> dict[str, Any]:
        """What `vramtrace report --json` prints."""
        return dict(json.loads(self._ask("--json")))

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        page = html.escape(self._ask("--html", "-"))
        style = f"width: 100%; height: {PAGE_PIXELS}px; border: 0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


def report(*inputs: str | os.PathLike[str]) -> Report:
    """The report on these files; with none, on what record() has recorded so far, or trace.db."""
    if not inputs and _own_trace:
        time.sleep(COMMIT_SECONDS)
    return Report([os.fspath(each) for each in inputs or _own_trace] or ["trace.db"])
