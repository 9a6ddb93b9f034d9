"""The results of collectives, as if every other rank held what this one does."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from _simgpu import values
from _simgpu.calls import Call


def _tile(target: Tensor, source: Tensor, factor: int = 1) -> None:
    """Repeats the source, or cuts it, to fill the target."""
    contents = values.contents_of(source)
    if contents and source.numel() and values.is_small(source) and values.is_small(target):
        copies = -(-target.numel() // source.numel())
        flat = values.read(source, contents).reshape(-1).repeat(copies)[: target.numel()]
        values.write(target, (flat * factor).view(target.shape), contents.is_guessed)
    else:
        values.forget(target)


def _flat(item: Any) -> list[Tensor]:
    if isinstance(item, Tensor):
        return [item]
    return [tensor for each in item for tensor in (each if isinstance(each, list) else [each])]


def _factor(call: Call) -> int:
    distributed = torch._C._distributed_c10d
    operation: Any = call.named.get("reduce_op")
    # Older releases do not say which it is.
    if not hasattr(operation, "op") or operation.op() != int(distributed.ReduceOp.SUM):
        return 1
    return int(distributed.ProcessGroup.unbox(call.named["process_group"]).size())


def _reduce(call: Call) -> Any:
    result = call.on_device()
    for tensor in _flat(call.args[0]):
        _tile(tensor, tensor, _factor(call))
    return result


def _exchange(call: Call) -> Any:
    result = call.on_device()
    targets, sources = _flat(call.args[0]), _flat(call.args[1])
    for i, target in enumerate(targets if sources else []):
        _tile(target, sources[i * len(sources) // len(targets)], _factor(call))
    return result


RULES: dict[str, Callable[[Call], Any]] = {
    **dict.fromkeys(["allreduce_", "allreduce_coalesced_", "reduce_"], _reduce),
    **dict.fromkeys(
        ["allgather_", "_allgather_base_", "allgather_into_tensor_coalesced_", "gather_"], _exchange
    ),
    **dict.fromkeys(["_reduce_scatter_base_", "reduce_scatter_", "scatter_"], _exchange),
    **dict.fromkeys(["alltoall_", "alltoall_base_"], _exchange),
}
