"""An update that makes no temporary for every parameter at once."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from _simgpu.changes.job import KEEPS_RESULTS, Change, Job, Offer, users_line


def offers(job: Job) -> Iterator[Offer]:
    if job.arguments.optim == "adamw_torch" if job.arguments else job.optimizers:
        yield Offer("optimizer", KEEPS_RESULTS)


def on_trainer_arguments(change: Change, arguments: Any) -> None:
    arguments.optim = "adamw_torch_fused"
    change.says('set optim="adamw_torch_fused"')


def on_optimizer(change: Change, cls: type, settings: dict[str, Any]) -> None:
    if settings.get("fused"):
        return
    name, value = (
        ("fused", True) if cls.__name__ in ("Adam", "AdamW", "SGD") else ("foreach", False)
    )
    settings.pop("foreach", None)
    settings[name] = value
    change.says(f"pass {name}={value} to {cls.__name__} at {users_line()}")
