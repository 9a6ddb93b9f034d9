"""Where the programs are: in a wheel, under an installed prefix, or in a checkout's build."""

from __future__ import annotations

from pathlib import Path

_HERE = Path(__file__).resolve().parent


def _find(name: str, in_wheel: str, in_prefix: str, in_checkout: str) -> Path:
    for folder in (in_wheel, f"../../../../{in_prefix}", f"../../{in_checkout}"):
        if (_HERE / folder / name).is_file():
            return (_HERE / folder / name).resolve()
    raise FileNotFoundError(f"{name} is not beside {_HERE}. Install vramtrace again")


def analyzer_path() -> Path:
    return _find("analyzer", ".", "bin", "build")


def tracer_path() -> Path:
    """The value for CUDA_INJECTION64_PATH."""
    return _find("libtracer.so", ".", "lib/vramtrace", "build")


def include_folder() -> Path:
    """The folder that has vramtrace.h."""
    return _find("vramtrace.h", "include", "include", "include").parent
