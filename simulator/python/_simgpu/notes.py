"""Tells whoever started the job what the simulation did. docs/simgpu.md lists the kinds."""

import contextlib
import os
from collections.abc import Iterator

_written: set[str] = set()


def note(kind: str, text: object = "") -> None:
    line = f"{kind} {' '.join(str(text).split())}\n"
    if line in _written or not os.environ.get("SIMGPU_NOTES"):
        return
    _written.add(line)
    with contextlib.suppress(OSError), open(os.environ["SIMGPU_NOTES"], "ab") as file:
        file.write(line.encode(errors="replace"))


@contextlib.contextmanager
def failing_as_ours() -> Iterator[None]:
    """The job may catch the exception, as servers do, and so does code that tries an import."""
    try:
        yield
    except Exception as error:
        note("our-fault", f"{type(error).__name__}: {error}")
        raise
