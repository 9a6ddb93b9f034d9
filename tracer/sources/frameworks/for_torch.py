"""PyTorch: each frame that Dynamo compiles, with the guard that failed; its layers; trainers."""

from __future__ import annotations

import _thread
import functools
from collections.abc import Callable
from types import CodeType
from typing import Any

from _vramtrace import arrays, compiles, guest, native

# Each has had two names.
EXPLAINERS = ("get_and_maybe_log_recompilation_reasons", "get_and_maybe_log_recompilation_reason")
LIMITERS = ("exceeds_recompile_limit", "exceeds_cache_size_limit")
TRAINER_SETTINGS = (
    "per_device_train_batch_size",
    "gradient_accumulation_steps",
    "per_device_eval_batch_size",
    "eval_accumulation_steps",
    "gradient_checkpointing",
    "bf16",
    "fp16",
    "optim",
)
LIGHTNING_SETTINGS = ("precision", "accumulate_grad_batches", "num_devices")

_this_thread = _thread._local()


def _describe(code: CodeType, *_: Any, **__: Any) -> compiles.Compile:
    _this_thread.compile = compiles.Compile(code.co_name)
    return _this_thread.compile  # type: ignore[no-any-return]


def _hear_reasons(reasons: list[str]) -> None:
    if reasons:
        _this_thread.compile.reason = reasons[0].strip().partition("\n")[0]


def _hear_limit(answer: Any) -> None:
    if answer[0] if isinstance(answer, tuple) else answer:
        _this_thread.compile.outcome = compiles.REFUSED


def attach_layers(torch: Any) -> None:
    call = torch.nn.Module.__call__.__code__
    if call.co_varnames[:1] == ("self",) and "self" not in call.co_cellvars:
        native.set_layer_call(call)
    arrays.scan_for("tensor", torch.Tensor)
    native.scan_for("layer", torch.nn.Module)
    native.scan_for("sequential", torch.nn.Sequential)
    native.scan_for("layer_list", torch.nn.ModuleList)
    native.scan_for("embedding", torch.nn.Embedding)
    native.scan_for("optimizer", torch.optim.Optimizer)
    native.scan_for("function_context", torch._C._FunctionBase)


def attach_compiler(convert_frame: Any) -> None:
    compiles.watch(convert_frame, "_compile", "torch", _describe)
    for names, hear in (EXPLAINERS, _hear_reasons), (LIMITERS, _hear_limit):
        for name in names:
            if hasattr(convert_frame, name):
                compiles.listen(convert_frame, name, hear)


def _note_settings(owner: Any, names: tuple[str, ...]) -> None:
    """Only numbers, truths and the libraries' own words, so nothing of the job's data."""
    values = {name: getattr(owner, name, None) for name in names}
    values = {name: getattr(value, "value", value) for name, value in values.items()}
    shown = [f"{k}={v}" for k, v in values.items() if type(v) in (bool, int, str)]
    native.note_settings(guest.encode(", ".join(shown)))


def _note_trainer(trainer: Any) -> None:
    _note_settings(trainer.args, TRAINER_SETTINGS)
    size = getattr(trainer, "_train_batch_size", None)
    if type(size) is int:
        native.note_batch_size(trainer.args.train_batch_size, size)


def _note_before(cls: type, name: str, note: Callable[[Any], None]) -> None:
    original = getattr(cls, name)

    @functools.wraps(original)
    def noted(self: Any, *arguments: Any, **named: Any) -> Any:
        guest.attempt("the trainer's settings", lambda: note(self))
        return original(self, *arguments, **named)

    setattr(cls, name, noted)


def attach_trainer(module: Any) -> None:
    for name in "get_train_dataloader", "get_eval_dataloader":
        _note_before(module.Trainer, name, _note_trainer)


def attach_lightning(module: Any) -> None:
    def note(loop: Any) -> None:
        _note_settings(loop.trainer, LIGHTNING_SETTINGS)

    if hasattr(module, "_FitLoop"):
        _note_before(module._FitLoop, "on_run_start", note)


def attach_cuspy(module: Any) -> None:
    def give_way_before(subscribe: Callable[..., int]) -> Callable[..., int]:
        def give_way(self: Any, allow_multiple: bool = True, *arguments: Any, **named: Any) -> int:
            native.give_way("Cuspy", allow_multiple)
            return subscribe(self, allow_multiple, *arguments, **named)

        return functools.wraps(subscribe)(give_way)

    for cls in vars(module).values():
        if isinstance(cls, type) and "subscribe" in vars(cls):
            cls.subscribe = give_way_before(cls.subscribe)  # type: ignore[attr-defined]


ON_IMPORT = {
    "torch.profiler._cuspy.cupti_python": attach_cuspy,
    "torch": attach_layers,
    "torch._dynamo.convert_frame": attach_compiler,
    "transformers.trainer": attach_trainer,
    "lightning.pytorch.loops.fit_loop": attach_lightning,
    "pytorch_lightning.loops.fit_loop": attach_lightning,
}
