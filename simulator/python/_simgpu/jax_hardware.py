"""JAX starts its CUDA plug-in only where the driver's files are in /dev."""

import importlib.util
from typing import Any


def show_gpu(hardware: Any) -> None:
    if importlib.util.find_spec("jax_plugins"):
        hardware.has_visible_nvidia_gpu = lambda: True
