"""How far the job has come: its steps, what was shortened, what failed; and stopping it."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

from _simgpu import hub_errors
from _simgpu.notes import note

# By the second, an optimizer's state has been in memory beside a whole step's activations.
LEAST_UPDATES = 2
LINES_NAMED = 5


class state:
    operators = 0
    backward_passes = 0
    updates = 0  # of all optimizers
    steps = 0  # the most of any one
    has_optimizer = False
    last_step = int(os.environ.get("SIMGPU_STEPS", 0))
    shown_at = 0.0
    # The lines that raised an exception in a step, and have not run without one since.
    failures: dict[tuple[str, int], str] = {}
    failure_before_update = ""
    # These are set once loops are followed. The first is only there while that rests.
    wake: Callable[[], None] | None = None
    follow: Callable[[bool], None] | None = None
    report: Callable[[], None] | None = None
    is_users: Callable[[FrameType], bool] | None = None


# Of the job's own files.
lines_run: set[tuple[str, int]] = set()
_updates: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
_shortened: dict[Any, None] = {}
_data: dict[int, tuple[int, bool]] = {}


def place(where: object) -> str:
    """FILE:LINE, from the working folder or from the package's name on."""
    text = str(where).rpartition("-packages/")[2]
    return text.removeprefix(os.environ.get("PWD", "") + "/")


def _unreached(file: str, line: int) -> str:
    from _simgpu.loops.syntax import source_line

    return f"{place(file)}:{line} {source_line(file, line)}"


def _lines_ahead(frame: FrameType | None) -> list[str]:
    from _simgpu.loops.syntax import work_after

    lines = []
    while frame:
        file = frame.f_code.co_filename
        if state.is_users and state.is_users(frame):
            ahead = work_after(file, frame.f_lineno)
            lines += [_unreached(file, line) for line in ahead if (file, line) not in lines_run]
        frame = frame.f_back
    return lines[:LINES_NAMED]


def show(phase: str, done: int, total: int | None, frame: FrameType | None = None) -> None:
    """In a file beside the notes, at most once a second. It is all that an interrupted run has."""
    if time.monotonic() - state.shown_at < 1:
        return
    state.shown_at = time.monotonic()
    lines = [f"phase {phase} {done:,}{f' of {total:,}' if total else ''}"]
    lines += [f"unreached {each}" for each in _lines_ahead(frame or sys._getframe())]
    with contextlib.suppress(OSError), open(os.environ["SIMGPU_NOTES"] + ".now", "w") as file:
        print(*lines, sep="\n", file=file)


def note_shortened(site: Any) -> None:
    _shortened[site] = None


def note_generation(run: int, skipped: int) -> None:
    note("shortened", f"{run} {run + skipped} generate()")


def note_data(read: int, length: int | None, are_alike: bool) -> None:
    """Loaders of one length count as one, since some libraries make theirs anew each time."""
    most, were_alike = _data.get(length or 0, (0, True))
    _data[length or 0] = max(read, most), are_alike and were_alike


def note_growth(site: object, rate: int, least: int, round: int) -> None:
    note("growth", f"{least} {rate} {round} {place(site)}")


def note_unreached(file: str, line: int) -> None:
    note("skipped-branch", _unreached(file, line))


def note_exception(file: str, line: int, name: str, is_in_step: bool) -> None:
    if is_in_step:
        state.failures[file, line] = name
    elif state.has_optimizer and not state.updates:
        state.failure_before_update = f"{name} at {place(file)}:{line}"


def report() -> None:
    for site in _shortened:
        total = site.rounds_run + site.rounds_skipped
        note("shortened", f"{site.rounds_run} {total} {place(site)}")
    for length, (read, are_alike) in _data.items():
        note("data", f"{read} {int(are_alike)} {length}")


def _report_all() -> None:
    if state.report:
        state.report()
    for (file, line), name in list(state.failures.items())[:1]:
        note("swallowed", f"{name} at {place(file)}:{line}")
    if state.failure_before_update and not state.updates:
        note("swallowed", state.failure_before_update)


def stop(frame: FrameType | None, why: str, site: object = "") -> None:
    """Waits for `simulate` to end the job."""
    _report_all()
    for each in _lines_ahead(frame):
        note("unreached", each)
    for stream in sys.stdout, sys.stderr:
        with contextlib.suppress(Exception):
            stream.flush()
    note("stopped", f"{why} {place(site)}")
    threading.Event().wait()


def steps_left() -> int:
    return max(state.last_step, LEAST_UPDATES) - state.steps


def skip_updates(count: int) -> None:
    """They are shared out among the optimizers as those so far were."""
    for optimizer, done in list(_updates.items()):
        _updates[optimizer] = done + count * done // max(state.updates, 1)
    state.updates += count
    state.steps = max(_updates.values(), default=0)
    if count:
        note("update", state.steps)


def watch_optimizers(module: Any) -> None:
    make = module.Optimizer.__init__

    def made(self: Any, *args: Any, **kwargs: Any) -> None:
        note("optimizer")
        state.has_optimizer = True
        make(self, *args, **kwargs)
        if state.wake:
            state.wake()

    def updated(optimizer: Any, *_: Any) -> None:
        _updates[optimizer] = count = _updates.get(optimizer, 0) + 1
        state.updates += 1
        state.steps = max(state.steps, count)
        if count <= LEAST_UPDATES:
            note("update", count)
        if count == 1 and state.follow:
            state.follow(True)
        if state.last_step and steps_left() <= 0:
            stop(sys._getframe(), "steps")

    module.Optimizer.__init__ = made
    module.register_optimizer_step_post_hook(updated)


def watch_autograd(module: Any) -> None:
    run = module._engine_run_backward

    def counted(*args: Any, **kwargs: Any) -> Any:
        state.backward_passes += 1
        return run(*args, **kwargs)

    module._engine_run_backward = counted


def _is_ours(error: BaseException) -> bool:
    """PyTorch's own errors pass through our kernels too, but are of other types."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    is_inside = bool(frames) and frames[-1].f_code.co_filename.startswith("<vramtrace>")
    return is_inside and isinstance(error, (AttributeError, ImportError, KeyError, NameError))


def _note_end() -> None:
    state.wake = None
    if state.follow:
        sys.settrace(None)
    _report_all()
    if state.steps:
        note("update", state.steps)
    error = getattr(sys, "last_value", None)
    if error is not None:
        kind = "our-fault" if _is_ours(error) else "crashed"
        note(kind, f"{type(error).__name__}: {str(error)[:200]}")
        if cause := hub_errors.explain(error):
            note("hub", cause)


def watch_exit(_: Any) -> None:
    atexit.register(_note_end)
