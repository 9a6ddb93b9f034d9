"""Repeated layers keep only their input, and run again in the backward pass."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Iterator
from typing import Any

from _simgpu.changes.job import KEEPS_RESULTS, Change, Job, Offer, repeated_layers

_seen: weakref.WeakSet[Any] = weakref.WeakSet()


def offers(job: Job) -> Iterator[Offer]:
    if not (job.arguments and job.arguments.gradient_checkpointing):
        yield Offer("checkpointing", KEEPS_RESULTS, phase="training")


def on_trainer_arguments(change: Change, arguments: Any) -> None:
    arguments.gradient_checkpointing = True
    change.says("set gradient_checkpointing=True")


def _use_own_switch(model: Any) -> str | None:
    """The models of Transformers and Diffusers have one."""
    for part in model.modules():
        name = type(part).__name__
        if getattr(part, "supports_gradient_checkpointing", False):
            words = []
            if not part.is_gradient_checkpointing:
                part.gradient_checkpointing_enable()
                words.append("gradient_checkpointing_enable()")
            if not part.training:
                part.train()
                words.append("train()")
            return f"call {' and '.join(words)} on the {name}" if words else ""
        if getattr(part, "_supports_gradient_checkpointing", False) and part.training:
            part.enable_gradient_checkpointing()
            return f"call enable_gradient_checkpointing() on the {name}"
    return None


def _wrap_layers(model: Any) -> str:
    from torch.utils.checkpoint import checkpoint

    model = getattr(model, "module", model)
    lists = repeated_layers(model)
    layers = [layer for each in lists.values() for layer in each]
    for layer in layers:
        layer.forward = functools.partial(checkpoint, layer.forward, use_reentrant=False)
    where = ".".join(filter(None, [type(model).__name__, ", .".join(lists)]))
    call = "torch.utils.checkpoint.checkpoint(layer, ..., use_reentrant=False)"
    return f"call each layer of {where} through {call}" if layers else ""


def before_model(change: Change, model: Any) -> None:
    import torch

    if change.job.arguments or model in _seen or not torch.is_grad_enabled():
        return
    _seen.update(model.modules())
    words = _use_own_switch(model)
    words = _wrap_layers(model) if words is None else words
    if words:
        change.says(words)
