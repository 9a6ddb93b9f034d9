"""Kernels that a library builds on first use. No kernel is run, so they need not be built."""

from __future__ import annotations

from typing import Any

# They update tensors that Python has made, and allocate nothing.
DEEPSPEED_OPTIMIZERS = ("fused_adam", "cpu_adam", "fused_lion", "cpu_lion", "cpu_adagrad")


class _Idle:
    """An extension whose functions do nothing."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return lambda *_, **__: None


def patch_deepspeed(module: Any) -> None:
    load = module.OpBuilder.load
    module.OpBuilder.load = lambda builder, *arguments, **named: (
        _Idle() if builder.name in DEEPSPEED_OPTIMIZERS else load(builder, *arguments, **named)
    )


def patch_flashinfer(module: Any) -> None:
    """Its Python makes every output and workspace."""
    module.JitSpec.build_and_load = lambda _: _Idle()
