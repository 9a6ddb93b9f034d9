"""For a server, whose workers are all run, each on a card of its own.

The simulated NCCL moves no data and waits for nobody, so barriers and objects go by the store.
"""

from __future__ import annotations

import collections
import ctypes
import os
import pickle
from typing import Any

from _simgpu import one_rank
from _simgpu.imports import patch_after_import

_rounds: collections.Counter[str] = collections.Counter()


def run_on(cards: int) -> None:
    one_rank.stop()
    cards = max(cards, int(os.environ.get("SIMGPU_DEVICES", 1)))
    os.environ["SIMGPU_DEVICES"] = str(cards)
    ctypes.CDLL(None).sim_install_devices(cards)
    if "SIMGPU_EVERY_RANK" not in os.environ:
        os.environ["SIMGPU_EVERY_RANK"] = "1"
        patch_after_import("torch.distributed", "every_rank.patch_collectives")


def patch_collectives(module: Any) -> None:
    real = dict(vars(module))

    def gather(item: Any, group: Any) -> list[Any]:
        group = group or module.group.WORLD
        store = module.distributed_c10d._get_process_group_store(group)
        _rounds[group.group_name] += 1
        key = f"simgpu/{_rounds[group.group_name]}"
        store.set(f"{key}/{group.rank()}", pickle.dumps(item))
        return [pickle.loads(store.get(f"{key}/{rank}")) for rank in range(group.size())]

    def barrier(group: Any = None, *more: Any, **named: Any) -> Any:
        if module.get_backend(group) == "nccl":
            gather(None, group)
        return real["barrier"](group, *more, **named)

    def all_gather_object(object_list: Any, obj: Any, group: Any = None, **named: Any) -> None:
        real["all_gather_object"](object_list, obj, group, **named)
        if module.get_backend(group) == "nccl":
            object_list[:] = gather(obj, group)

    def broadcast_object_list(
        object_list: Any, src: Any = None, group: Any = None, *more: Any, **named: Any
    ) -> None:
        if module.get_backend(group) != "nccl":
            real["broadcast_object_list"](object_list, src, group, *more, **named)
            return
        real["barrier"](group)
        if (source := named.get("group_src")) is None:
            source = module.get_group_rank(group or module.group.WORLD, src or 0)
        object_list[:] = gather(object_list, group)[source]

    module.barrier, module.all_gather_object = barrier, all_gather_object
    module.broadcast_object_list = broadcast_object_list
