"""Activations in 16 bits; for a pipeline, its weights too."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from _simgpu.changes.job import (
    ALTERS_NUMBERS,
    ALTERS_RESULTS,
    Change,
    Job,
    Offer,
    half_type,
    users_line,
)

_contexts: list[Any] = []


def offers(job: Job) -> Iterator[Offer]:
    # With nothing to train, 16-bit weights save more, and half_weights.py offers those.
    only_infers = job.loads_model and not job.optimizers and not job.has_pipeline
    if not only_infers and not (job.arguments and (job.arguments.bf16 or job.arguments.fp16)):
        yield Offer("16-bit", ALTERS_RESULTS, share=0.5, cost=ALTERS_NUMBERS)


def on_trainer_arguments(change: Change, arguments: Any) -> None:
    name = "bf16" if half_type() == "bfloat16" else "fp16"
    setattr(arguments, name, True)
    change.says(f"set {name}=True")


def on_lightning(change: Change, settings: dict[str, Any]) -> None:
    settings["precision"] = "bf16-mixed" if half_type() == "bfloat16" else "16-mixed"
    change.says(f'set precision="{settings["precision"]}"')


def on_pipeline_load(change: Change, settings: dict[str, Any]) -> None:
    import torch

    settings["torch_dtype"] = getattr(torch, half_type())
    change.says(f"load the pipeline with torch_dtype=torch.{half_type()}")


def on_pipeline(change: Change, pipeline: Any) -> None:
    import torch

    if not change.job.loads_pipeline:
        pipeline.to(getattr(torch, half_type()), silence_dtype_warnings=True)
        change.says(f"call to(torch.{half_type()}) on the pipeline, before it is moved to the card")


def before_model(change: Change, model: Any) -> None:
    import torch

    job = change.job
    if job.arguments or job.lightning is not None or job.has_pipeline or _contexts:
        return
    is_training = torch.is_grad_enabled()
    context = f'`with torch.autocast("cuda", torch.{half_type()}):`'
    scaler = ", and scale the loss with a GradScaler" if half_type() == "float16" else ""
    loss = " and its loss" if is_training else ""
    words = f"put the call of the model at {users_line()}{loss} under {context}"
    change.says(words + (scaler if is_training else ""))
    _contexts.append(torch.autocast("cuda", getattr(torch, half_type())))
    _contexts[-1].__enter__()


def after_model(change: Change, model: Any) -> None:
    import torch

    if not torch.is_grad_enabled():
        before_backward(change)


def before_backward(change: Change) -> None:
    if _contexts:
        _contexts.pop().__exit__(None, None, None)
