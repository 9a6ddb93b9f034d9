"""Compiled code that one simulated job keeps for the next, apart from a real job's caches."""

from __future__ import annotations

import importlib.util
import os
import sys
from typing import Any


def keep_bytecode() -> None:
    """uv installs none, and what Python writes beside the source is lost with the sandbox."""
    torch = importlib.util.find_spec("torch")
    if torch and torch.cached and not sys.pycache_prefix and not os.path.exists(torch.cached):
        sys.pycache_prefix = os.path.join(os.environ["SIMGPU_COMPILE_CACHE"], "python")
        sys.dont_write_bytecode = False


def keep_kernels(_: Any) -> None:
    """Only for a server. Tuning takes memory, so any other job must compile as if it were new."""
    card = os.path.basename(os.environ.get("SIMGPU_CALIBRATION", "default"))
    folder = os.path.join(os.environ["SIMGPU_COMPILE_CACHE"], os.path.splitext(card)[0])
    os.environ.setdefault("VLLM_CACHE_ROOT", os.path.join(folder, "vllm"))
    os.environ.setdefault("SGLANG_CACHE_DIR", os.path.join(folder, "sglang"))
    os.environ.setdefault("TRITON_CACHE_DIR", os.path.join(folder, "triton"))
