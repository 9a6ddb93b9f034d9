"""FSDP, on the fewest cards that do."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from _simgpu.changes.job import NEEDS_CARDS, Change, Job, Offer, repeated_layers


def offers(job: Job) -> Iterator[Offer]:
    if (job.arguments or job.lightning is not None) and not job.is_distributed:
        for cards in 2, 4, 8:
            cost = f"It needs {cards} cards, and the batch is then {cards} times as large."
            yield Offer("shard", NEEDS_CARDS, str(cards), 1 - 1 / cards, cost=cost, ranks=cards)


def on_trainer_arguments(change: Change, arguments: Any) -> None:
    arguments.fsdp = "full_shard auto_wrap"
    launcher = f"torchrun --nproc-per-node {change.numbers[0]}"
    change.says(f'set fsdp="{arguments.fsdp}", and start the job with {launcher}')


def on_lightning(change: Change, settings: dict[str, Any]) -> None:
    settings.update(strategy="fsdp", devices=change.numbers[0])


def on_lightning_fit(change: Change, trainer: Any, module: Any) -> None:
    from torch.distributed.fsdp.wrap import ModuleWrapPolicy

    classes = {type(layer) for layers in repeated_layers(module).values() for layer in layers}
    trainer.strategy.kwargs["auto_wrap_policy"] = ModuleWrapPolicy(classes)
    policy = f"auto_wrap_policy={{{', '.join(cls.__name__ for cls in classes)}}}" if classes else ""
    change.says(f"set devices={change.numbers[0]} and strategy=FSDPStrategy({policy})")
