"""Lets one process run as a rank of many: nothing that it waits for needs another to exist."""

from __future__ import annotations

import functools
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

from _simgpu.notes import note

NCCL_UNIQUE_ID_BYTES = 128
MOST_DEVICES = 16
REPLACED = ("rendezvous", "_create_gloo_process_group", "ProcessGroupGloo", "broadcast_object_list")

_undo: list[Callable[[], None]] = []


def _make_store(distributed: Any) -> Any:
    keys: dict[str, bytes] = {}

    def put(self: Any, key: str, value: str | bytes) -> None:
        keys[key] = value.encode() if isinstance(value, str) else bytes(value)

    def add(self: Any, key: str, amount: int) -> int:
        put(self, key, str(int(keys.get(key, 0)) + amount))
        return int(keys[key])

    methods = {
        "set": put,
        "add": add,
        # What a rank awaits from another is a communicator's id.
        "get": lambda self, key: keys.get(key, bytes(NCCL_UNIQUE_ID_BYTES)),
        "wait": lambda self, *_: None,
        "check": lambda self, wanted: all(key in keys for key in wanted),
        "delete_key": lambda self, key: keys.pop(key, None) is not None,
        "num_keys": lambda self: len(keys),
        "clone": lambda self: self,
    }
    return type("OneRankStore", (distributed.Store,), methods)()


def _replace_gloo_class(module: Any, create: Callable[..., Any], fake: Any) -> None:
    """Older releases call the class itself, and then check that they have one of it."""
    real = module.ProcessGroupGloo
    methods = {
        "__call__": lambda _, *args, **kwargs: create(*args, **kwargs),
        "__instancecheck__": lambda _, item: isinstance(item, fake),
        "__getattr__": lambda _, name: getattr(real, name),
    }
    module.ProcessGroupGloo = type("StandIn", (type,), methods)("ProcessGroupGloo", (), {})
    fake._set_sequence_number_for_group = lambda self: None
    if not hasattr(fake, "options"):
        fake.options = SimpleNamespace()


def stop() -> None:
    """For a job that starts its own workers, and needs all of them."""
    os.environ.pop("SIMGPU_RANK", None)
    if _undo:
        _undo.pop()()


def patch_groups(module: Any) -> None:
    import torch

    if "SIMGPU_RANK" not in os.environ:
        return
    members, plugins = dict(vars(module)), getattr(module.Backend, "_plugins", {})
    old_plugins = dict(plugins)

    def undo() -> None:
        vars(module).update({name: members[name] for name in REPLACED if name in members})
        plugins.update(old_plugins)
        torch.distributed.broadcast_object_list = members["broadcast_object_list"]

    _undo.append(undo)
    distributed = torch._C._distributed_c10d
    store = _make_store(distributed)

    def rendezvous(url: str, rank: int = -1, size: int = -1, **_: Any) -> Iterator[Any]:
        rank = rank if rank >= 0 else int(os.environ["RANK"])
        size = size if size >= 0 else int(os.environ["WORLD_SIZE"])
        note("rank", f"{rank} {size}")
        yield store, rank, size

    def without_gloo(_: Any, rank: int, size: int, *__: Any, **___: Any) -> Any:
        fake = distributed.FakeProcessGroup
        return getattr(fake, "_create_internal", fake)(rank, size)

    def create_gloo(options: Any, _: Any) -> Any:
        return without_gloo(options.store, options.group_rank, options.group_size)

    module.rendezvous = rendezvous
    if hasattr(module, "_create_gloo_process_group"):
        module._create_gloo_process_group = create_gloo
        if "GLOO" in plugins:
            plugins["GLOO"] = plugins["GLOO"]._replace(creator_fn=create_gloo)
    elif hasattr(module, "ProcessGroupGloo"):
        _replace_gloo_class(module, without_gloo, distributed.FakeProcessGroup)
    # What another rank would have sent is unknown, so this one keeps its own objects.
    module.broadcast_object_list = lambda *_, **__: None
    # These poll the store from a thread that may outlive the interpreter.
    os.environ.update(TORCH_NCCL_ENABLE_MONITORING="0", TORCH_NCCL_DUMP_ON_TIMEOUT="0")


def _place_of_rank(per_node: int, nodes: int) -> dict[str, str]:
    size = int(os.environ.get("SIMGPU_RANKS", per_node * nodes))
    rank = int(os.environ["SIMGPU_RANK"])
    if rank >= size:
        sys.exit(f"There is no rank {rank}: the command starts {size}.")
    per_node = min(per_node, size, MOST_DEVICES)
    place = {
        "RANK": rank,
        "WORLD_SIZE": size,
        "LOCAL_RANK": rank % per_node,
        "LOCAL_WORLD_SIZE": per_node,
        "GROUP_RANK": rank // per_node,
        "GROUP_WORLD_SIZE": -(-size // per_node),
        "ROLE_RANK": rank,
        "ROLE_WORLD_SIZE": size,
        "SIMGPU_DEVICES": per_node,
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": 29500,
        "TORCHELASTIC_RUN_ID": "none",
    }
    return {name: str(value) for name, value in place.items()}


def patch_torchrun(module: Any) -> None:
    def launch_agent(
        config: Any, entrypoint: str | Callable[..., Any], args: list[Any], **_: Any
    ) -> dict[int, Any]:
        place = _place_of_rank(config.nproc_per_node, config.max_nodes)
        os.environ.update(place)
        if callable(entrypoint):
            return {int(place["RANK"]): entrypoint(*args)}
        words = [str(word).replace("${local_rank}", place["LOCAL_RANK"]) for word in args]
        status = subprocess.call([entrypoint, *words])
        sys.exit(status if status >= 0 else 128 - status)

    module.launch_agent = launch_agent


def patch_deepspeed(_: Any) -> None:
    """Its launcher is run as a script, and gives each worker its rank in the environment."""
    if "deepspeed.launcher.launch" not in getattr(sys, "orig_argv", ()):
        return

    class OneWorker(subprocess.Popen):  # type: ignore[type-arg]
        def __init__(self, command: Any, **named: Any) -> None:
            given = named.get("env") or {}
            if "LOCAL_SIZE" in given:
                place = _place_of_rank(int(given["LOCAL_SIZE"]), int(given["CROSS_SIZE"]))
                named["env"] = {**given, **place}
                command = command if given["LOCAL_RANK"] == place["LOCAL_RANK"] else ["true"]
            super().__init__(command, **named)

    vars(subprocess)["Popen"] = OneWorker


def patch_spawn(module: Any) -> None:
    start = module.start_processes

    @functools.wraps(start)
    def start_one(
        fn: Callable[..., Any],
        args: Any = (),
        nprocs: int = 1,
        join: bool = True,
        *a: Any,
        **k: Any,
    ) -> Any:
        if nprocs == 1 or not join:
            return start(fn, args, nprocs, join, *a, **k)
        os.environ["SIMGPU_DEVICES"] = str(min(nprocs, MOST_DEVICES))
        return start(_run_as_rank, (fn, nprocs, args), 1, join, *a, **k)

    module.start_processes = start_one


def _run_as_rank(_: int, fn: Callable[..., Any], count: int, args: Any) -> None:
    fn(int(os.environ["SIMGPU_RANK"]) % count, *args)
