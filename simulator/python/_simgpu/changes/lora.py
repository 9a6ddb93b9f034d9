"""Frozen weights, and small adapters that are trained."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import Any

from _simgpu.changes.job import ALTERS_RESULTS, Change, Job, Offer

CONFIG = 'peft.LoraConfig(r=16, target_modules="all-linear")'


def offers(job: Job) -> Iterator[Offer]:
    if job.arguments or (job.loads_model and job.optimizers):
        cost = "It needs peft, and trains only the adapters, which may learn less."
        degree = "1" if job.arguments else "0"
        yield Offer("lora", ALTERS_RESULTS, degree, package="peft", cost=cost)


def _config() -> Any:
    import peft

    return peft.LoraConfig(r=16, target_modules="all-linear")


def _with_adapters(change: Change, model: Any) -> Any:
    import peft

    change.says(f"wrap the model: model = peft.get_peft_model(model, {CONFIG})")
    return peft.get_peft_model(model, _config())


def on_trainer(change: Change, cls: type, given: list[Any], named: dict[str, Any]) -> None:
    (is_under_trainer,) = change.numbers
    if not is_under_trainer:
        return
    if "peft_config" in inspect.signature(cls.__init__).parameters:  # type: ignore[misc]
        named["peft_config"] = _config()
        change.says(f"pass peft_config={CONFIG} to {cls.__name__}")
    elif given:
        given[0] = _with_adapters(change, given[0])
    else:
        named["model"] = _with_adapters(change, named["model"])


def in_place_of_model(change: Change, model: Any) -> Any:
    (is_under_trainer,) = change.numbers
    return None if is_under_trainer else _with_adapters(change, model)
