"""What is done for the job's build of PyTorch."""

from __future__ import annotations

import functools
import os
import sys
from typing import Any

from _simgpu.notes import note


def _follow_values(version: str) -> None:
    try:
        from _simgpu import operators

        operators.install()
        if os.environ.get("SIMGPU_LOOPS"):
            from _simgpu.loops import watch

            watch.start(operators.hide_from_dynamo)
    except (AttributeError, ImportError, RuntimeError, TypeError) as error:
        note("unsupported", f"the values of small tensors under PyTorch {version} ({error})")


def prepare(torch: Any) -> None:
    if not torch.version.cuda:
        note("cpu-build", torch.__version__)
    elif not os.environ.get("SIMGPU_NO_VALUES"):
        torch.cuda._lazy_call(functools.partial(_follow_values, torch.__version__))


def leave_cudnn_untuned(_: Any) -> None:
    """Tuning would refuse the simulated cuDNN's one algorithm on a card that is over full."""
    cudnn: Any = type(sys.modules["torch.backends.cudnn"])
    cudnn.benchmark = False
