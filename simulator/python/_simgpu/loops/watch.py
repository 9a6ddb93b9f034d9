"""Follows the job's own code line by line, and the loops of the libraries that train for it."""

from __future__ import annotations

import dis
import functools
import inspect
import os
import sys
import sysconfig
import threading
from collections.abc import Callable
from types import CodeType, FrameType, TracebackType
from typing import Any

from _simgpu import progress
from _simgpu.loops import conditions, syntax
from _simgpu.loops.batches import Pass
from _simgpu.loops.loop import Loop
from _simgpu.notes import note

# The modules that hold each library's loops, their counters, and the tests on those.
LIBRARY_LOOPS = (
    "transformers.trainer",
    "trl.trainer.",
    "diffusers.pipelines.",
    *(
        f"{package}.{module}"
        for package in ("lightning.pytorch", "pytorch_lightning")
        for module in ("loops.", "callbacks.", "utilities.combined_loader")
    ),
)
# Any other package is followed whole if it steps an optimizer or draws a batch. These never are.
KNOWN_PACKAGES = {"torch", "transformers", "trl", "diffusers", "lightning", "pytorch_lightning"}
KNOWN_PACKAGES |= {"lightning_fabric", "accelerate", "deepspeed", "peft", "tqdm", "_simgpu"}
NO_FAILURES = (StopIteration, GeneratorExit, SystemExit, KeyboardInterrupt)
SUSPENDED = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
# An exception that passes through one of these has cut a step short.
STEP_FUNCTIONS = ("_call_impl", "backward", "training_step", "prediction_step", "advance")
FOR_ITER = dis.opmap["FOR_ITER"]

Tracer = Callable[[FrameType, str, Any], Any]

active: list[Loop] = []
_followed_packages: set[str] = set()
# By id, since a code object's hash is slow. Each is kept, so that its id stays its own.
_is_followed: dict[int, bool] = {}
_codes: list[CodeType] = []


class _Attention:
    """Tracing slows Python down, so it rests while the job leaves the card alone."""

    calls = 0
    most_calls = 20_000
    operators = 0
    has_failed = False


@functools.cache
def _library_folders() -> tuple[str, ...]:
    return tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib"))


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__package__") or "").partition(".")[0]


def is_users(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    if file == "<string>":
        return frame.f_globals.get("__name__") == "__main__"
    return not (
        file.startswith(("<", *_library_folders()))
        or "-packages/" in file
        or _package_of(frame) in KNOWN_PACKAGES
    )


def _follows(frame: FrameType) -> bool:
    code = frame.f_code
    if id(code) not in _is_followed:
        _codes.append(code)
        module = str(frame.f_globals.get("__name__"))
        _is_followed[id(code)] = (
            not code.co_flags & SUSPENDED
            and code.co_name != "forward"
            and (
                is_users(frame)
                or module.startswith(LIBRARY_LOOPS)
                or _package_of(frame) in _followed_packages
            )
        )
    return _is_followed[id(code)]


@functools.cache
def _first_offsets(code: CodeType) -> dict[int, int]:
    return {line: at for at, line in reversed(list(dis.findlinestarts(code))) if line}


@functools.cache
def _round_starts(code: CodeType) -> set[int]:
    """Where a `for` loop takes an item. A long jump's instruction has others before it."""
    starts, start = set(), None
    for each in dis.get_instructions(code):
        start = each.offset if start is None else start
        if each.opcode == FOR_ITER:
            starts.add(start)
        start = start if each.opcode == dis.EXTENDED_ARG else None
    return starts


class _Follower:
    """The trace function of one frame."""

    def __init__(self, frame: FrameType) -> None:
        self.file = frame.f_code.co_filename
        self.lines = syntax.lines_of(self.file)
        self.is_users = is_users(frame)
        self.loops: list[Loop] = []
        self.caller = frame.f_back.f_lineno if frame.f_back else 0
        self.has_read_variables = False
        self.raised = ""  # by the last line
        self.last_line = 0

    def __call__(self, frame: FrameType, event: str, argument: Any) -> _Follower:
        try:
            if event == "line":
                self._on_line(frame)
            elif event == "return":
                self._leave_loops(0)
                self._leave_line(0)
            elif event == "exception" and self.is_users:
                self._on_exception(frame, *argument)
        except Exception as error:
            _Attention.has_failed = True
            note("unsupported", f"the shortening of loops ({error!r})")
            rest(frame)
        return self

    def _leave_loops(self, line: int) -> None:
        while self.loops and not self.loops[-1].site.first <= line <= self.loops[-1].site.last:
            loop = self.loops.pop()
            if self.raised and loop.has_worked():
                progress.note_exception(self.file, self.last_line, self.raised, True)
            if loop in active:
                del active[active.index(loop) :]
            if loop.site.rounds_skipped and not active:
                report()

    def _leave_line(self, next_line: int) -> None:
        if not self.raised:
            progress.state.failures.pop((self.file, self.last_line), None)
        self.raised, self.last_line = "", next_line

    def _on_line(self, frame: FrameType) -> None:
        number = frame.f_lineno
        if self.has_read_variables:
            # Before Python 3.13 they are a copy, which would keep tensors alive unless renewed.
            frame.f_locals  # noqa: B018
        if self.is_users:
            progress.lines_run.add((self.file, number))
        if self.loops:
            self.loops[-1].is_in_header = False
            self._leave_loops(number)
        self._leave_line(number)
        line = self.lines.get(number)
        if not line:
            return
        for site in line.loops:
            code = frame.f_code
            if frame.f_lasti in (
                _round_starts(code) if site.depth else [_first_offsets(code)[number]]
            ):
                self._begin_round(frame, site)
        if active:
            self._observe(frame, line)

    def _begin_round(self, frame: FrameType, site: syntax.LoopSite) -> None:
        loop = next((each for each in self.loops if each.site is site), None)
        if loop is None:
            loop = Loop(site, not active)
            self.loops.append(loop)
            active.append(loop)
        self.has_read_variables = True
        loop.begin_round(frame)
        loop.is_in_header = site.depth > 0

    def _observe(self, frame: FrameType, line: syntax.Line) -> None:
        self.has_read_variables |= bool(line.conditions or line.counters)
        for condition in line.conditions:
            values = conditions.observe((condition, self.caller), frame)
            for loop in active if values else ():
                loop.observe((condition, self.caller), values or [])
        for loop in active:
            for counter in line.counters:
                loop.counters.notice(counter, frame, loop in self.loops)
            if self.is_users:
                loop.by_chance |= line.by_chance
                loop.unforeseeable.add(line.unforeseeable)

    def _on_exception(
        self, frame: FrameType, kind: type, error: BaseException, trace: TracebackType | None
    ) -> None:
        if issubclass(kind, NO_FAILURES):
            return
        is_in_step = False
        while trace:
            inner = trace.tb_frame
            is_in_step |= inner.f_code.co_name in STEP_FUNCTIONS
            trace = trace.tb_next
        self.raised = error.__class__.__name__
        progress.note_exception(self.file, frame.f_lineno, self.raised, is_in_step)


def _on_call(frame: FrameType, event: str, argument: Any) -> Tracer | None:
    is_followed = _is_followed.get(id(frame.f_code))
    if is_followed or (is_followed is None and _follows(frame)):
        return _Follower(frame)
    _Attention.calls += 1
    if _Attention.calls > _Attention.most_calls:
        _Attention.calls = 0
        if _Attention.operators == progress.state.operators:
            rest(frame)
        _Attention.operators = progress.state.operators
    return None


def _frames(frame: FrameType | None) -> list[FrameType]:
    frames = []
    while frame:
        frames.append(frame)
        frame = frame.f_back
    return frames


def rest(innermost: FrameType) -> None:
    sys.settrace(None)
    progress.state.wake = None if _Attention.has_failed else wake
    # A round that had such a pause must not be missed again.
    _Attention.most_calls *= 2 if active else 1
    for frame in _frames(innermost.f_back):
        if (
            frame.f_trace
            and sys.version_info < (3, 13)
            and frame.f_code.co_flags & inspect.CO_OPTIMIZED
        ):
            frame.f_locals.clear()


def wake(follows_callers: bool = False) -> None:
    """Leaves a debugger's tracing alone."""
    if threading.current_thread() is not threading.main_thread() or _Attention.has_failed:
        return
    is_resting = sys.gettrace() is None
    if not is_resting and sys.gettrace() is not _on_call:
        return
    progress.state.wake = None
    # With this frame among them they would be a cycle, which keeps their tensors alive.
    frames = _frames(sys._getframe(1))
    if follows_callers:
        installed = (each for each in frames if "-packages/" in each.f_code.co_filename)
        packages = {_package_of(each) for each in installed} - KNOWN_PACKAGES - {""}
        if not packages <= _followed_packages:
            _followed_packages.update(packages)
            _is_followed.clear()
    active.clear()
    for frame in reversed(frames):
        if not frame.f_trace and _follows(frame):
            frame.f_trace = _Follower(frame)
        if isinstance(frame.f_trace, _Follower):
            active.extend(frame.f_trace.loops)
    sys.settrace(_on_call)


def report() -> None:
    for branch in conditions.doubtful:
        lines = range(branch.first, branch.last + 1)
        is_users_file = any(file == branch.file for file, _ in progress.lines_run)
        if is_users_file and not any((branch.file, line) in progress.lines_run for line in lines):
            progress.note_unreached(branch.file, branch.first)
    progress.report()


def patch_loader(module: Any) -> None:
    iterator = module.dataloader._BaseDataLoaderIter
    begin, reset, read = iterator.__init__, iterator._reset, iterator.__next__

    def begun(self: Any, loader: Any) -> None:
        begin(self, loader)
        self._simgpu = Pass(loader, self, read)

    def begun_again(self: Any, loader: Any, *args: Any, **kwargs: Any) -> None:
        reset(self, loader, *args, **kwargs)
        self._simgpu = Pass(loader, self, read)

    def draw(self: Any) -> Any:
        if Pass.is_skipping or sys.gettrace() is not _on_call:
            return self._simgpu.draw()
        if self._simgpu.position == 1:
            wake(follows_callers=True)
        if active:
            active[-1].note_draw(self._simgpu)
        sys.settrace(None)
        try:
            return self._simgpu.draw()
        finally:
            sys.settrace(_on_call)

    iterator.__init__, iterator._reset, iterator.__next__ = begun, begun_again, draw


def start(hide_from_dynamo: Callable[[Callable[..., Any]], None]) -> None:
    for function in _on_call, _Follower.__call__, wake:
        hide_from_dynamo(function)
    progress.state.report, progress.state.is_users = report, is_users
    note("followed")
    # A server's own loop waits for requests, and is ended once it has had them.
    if not os.environ.get("SIMGPU_SERVER_COMMAND"):
        progress.state.follow = wake
        wake()
