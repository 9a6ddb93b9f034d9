"""Kernels that a library builds on first use. No kernel is run, so they need not be built."""

from __future__ import annotations

import ctypes
from typing import Any

# They update tensors that Python has made, and allocate nothing.
DEEPSPEED_OPTIMIZERS = ("fused_adam", "cpu_adam", "fused_lion", "cpu_lion", "cpu_adagrad")


class _Idle:
    """An extension whose functions do nothing, or one such function."""

    def __call__(self, *_: Any, **__: Any) -> None:
        pass

    def plan(self, *_: Any, **__: Any) -> list[int]:
        """FlashInfer's attention hands this back to its own kernel."""
        return []

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self


def patch_deepspeed(module: Any) -> None:
    load = module.OpBuilder.load
    module.OpBuilder.load = lambda builder, *arguments, **named: (
        _Idle() if builder.name in DEEPSPEED_OPTIMIZERS else load(builder, *arguments, **named)
    )


def patch_flashinfer(module: Any) -> None:
    """Its Python makes every output and workspace."""
    module.JitSpec.build_and_load = lambda _: _Idle()


def patch_cuda_bindings(module: Any) -> None:
    """They hold the static runtime, which cannot start here. Their driver calls need no help."""
    runtime = ctypes.CDLL(None)
    module.cudaSetDevice = lambda device: (module.cudaError_t(runtime.cudaSetDevice(device)),)


def patch_sglang(module: Any) -> None:
    module.load_jit = lambda *_, **__: _Idle()


def patch_cute(module: Any) -> None:
    """A CuTe kernel is given all its tensors. Its launcher would need the static runtime."""
    type(module.compile).__call__ = lambda *_, **__: _Idle()
