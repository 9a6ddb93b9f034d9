"""bitsandbytes' Adam, which keeps its state in managed memory, which pages to the host."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from _simgpu.changes.job import ALTERS_RESULTS, Change, Job, Offer, bitsandbytes_adam


def offers(job: Job) -> Iterator[Offer]:
    if job.optimizers & {"Adam", "AdamW"}:
        cost = "It needs bitsandbytes, and each update moves state between the host and the card."
        yield Offer("paged-optimizer", ALTERS_RESULTS, share=1.0, package="bitsandbytes", cost=cost)


def on_trainer_arguments(change: Change, arguments: Any) -> None:
    arguments.optim = "paged_adamw_32bit"
    change.says('set optim="paged_adamw_32bit"')


def in_place_of_optimizer(change: Change, cls: type, arguments: Any, named: dict[str, Any]) -> Any:
    return bitsandbytes_adam(change, cls, f"Paged{cls.__name__}32bit", arguments, named)
