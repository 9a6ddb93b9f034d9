"""bitsandbytes' Adam, which keeps its state in 8 bits."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from _simgpu.changes.job import (
    ALTERS_NUMBERS,
    ALTERS_RESULTS,
    Change,
    Job,
    Offer,
    bitsandbytes_adam,
)


def offers(job: Job) -> Iterator[Offer]:
    if job.optimizers & {"Adam", "AdamW"}:
        cost = f"It needs bitsandbytes. {ALTERS_NUMBERS}"
        yield Offer("8-bit-optimizer", ALTERS_RESULTS, share=0.9, package="bitsandbytes", cost=cost)


def on_trainer_arguments(change: Change, arguments: Any) -> None:
    arguments.optim = "adamw_bnb_8bit"
    change.says('set optim="adamw_bnb_8bit"')


def in_place_of_optimizer(change: Change, cls: type, arguments: Any, named: dict[str, Any]) -> Any:
    return bitsandbytes_adam(change, cls, f"{cls.__name__}8bit", arguments, named)
