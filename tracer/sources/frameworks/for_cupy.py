"""CuPy: each block of its pool, and each kernel that it builds."""

from __future__ import annotations

import functools
import re
from typing import Any

from _vramtrace import arrays, compiles, native

KERNEL_NAME = re.compile(r"__global__\s+void\s+(\w+)")
REMEMBERED_SOURCES = 256

_last_sources: dict[str, str] = {}


def _describe(source: str, *_: Any, **__: Any) -> compiles.Compile:
    found = KERNEL_NAME.search(source)
    name = found.group(1) if found else ""
    compile = compiles.Compile(name, f"source #{hash(source) & 0xFFFFFFFF:08x}")
    for old, new in zip(_last_sources.get(name, "").splitlines(), source.splitlines()):
        if old != new:
            compile.reason = f"its source now has: {new.strip()[:200]}"
            break
    if len(_last_sources) >= REMEMBERED_SOURCES:
        _last_sources.clear()
    _last_sources[name] = source
    return compile


def _make_hook(base: Any) -> Any:
    # These are bound here because arrays are still freed after this module's globals are gone.
    add, remove, set_growing = native.add_block, native.remove_block, native.set_pool_growing
    pool = native.name_pool("cupy")

    class Hook(base):  # type: ignore[misc]
        name = "vramtrace"

        def malloc_preprocess(self, **_: int) -> None:
            set_growing(pool)

        def malloc_postprocess(self, device_id: int, mem_ptr: int, mem_size: int, **_: int) -> None:
            set_growing(0)
            add(pool, device_id, mem_ptr, mem_size)

        def free_preprocess(self, mem_ptr: int, **_: int) -> None:
            remove(mem_ptr)

    return Hook()


def _hook_new_threads(hook: Any) -> None:
    """A hook belongs to the thread that enters it."""
    # The thread that first imports this counts as the main one, so the helper's start must not.
    import threading

    thread_class: Any = threading.Thread
    bootstrap = thread_class._bootstrap_inner

    @functools.wraps(bootstrap)
    def hooked(thread: threading.Thread) -> None:
        hook.__enter__()
        bootstrap(thread)

    thread_class._bootstrap_inner = hooked


def attach(cupy: Any) -> None:
    hook = _make_hook(cupy.cuda.MemoryHook)
    hook.__enter__()
    _hook_new_threads(hook)
    arrays.scan_for("cupy_array", cupy.ndarray)
    compiles.watch(cupy.cuda.compiler, "_compile_module_with_cache", "cupy", _describe)


ON_IMPORT = {"cupy": attach}
