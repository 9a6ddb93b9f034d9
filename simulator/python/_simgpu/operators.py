"""Puts a kernel of ours in front of each of PyTorch's CUDA kernels.

The device's own kernel still runs, and makes every allocation that it would.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import torch

from _simgpu import calls, collectives, rules
from _simgpu.progress import state

# They change no element, or their result is a view.
LEFT_ALONE = ("resize_", "set_", "record_stream", "is_set_to", "_assert_async", "_resize_output_")
# pow.Scalar gives it a number that is wrapped on the device, which Python cannot be shown.
OUT_OF_REACH = ("pow.Tensor_Tensor_out",)
# Frames that our kernels add to the job's own.
OUR_FRAMES = 50
_CUDA = torch._C.DispatchKey.CUDA
_BELOW_US = torch._C._dispatch_keyset_full_after(torch._C.DispatchKey.BackendSelect)
# Such as Meta and SparseCUDA, whose tensors have no storage of the usual kind.
_OTHERS = [getattr(torch._C.DispatchKey, name) for name in ("Meta", "Sparse", "SparseCsr")]
_OTHERS += [torch._C.DispatchKey.Quantized, torch._C.DispatchKey.NestedTensor]
_libraries: list[Any] = []


def _kernel(space: str, name: str, rule: rules.Rule) -> Callable[..., Any]:
    packet, _, overload = name.partition(".")
    operator = None
    is_ours: dict[int, bool] = {}

    def kernel(keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        nonlocal operator
        state.operators += 1
        if state.wake:
            state.wake()
        if operator is None:
            overloads = getattr(getattr(torch.ops, space), packet)
            operator = calls.Operator(getattr(overloads, overload or "default"))
        keys &= _BELOW_US
        bits = keys.raw_repr()
        if bits not in is_ours:
            is_ours[bits] = keys.has(_CUDA) and not any(keys.has(key) for key in _OTHERS)
        try:
            with torch._C.DisableTorchFunction():
                args = operator.with_numbers_wrapped(args)
                if not is_ours[bits]:
                    return operator.redispatch(keys, *args, **kwargs)
                return rule(calls.Call(operator, keys, args, kwargs))
        except RuntimeError as error:
            # Our frames would keep the tensors alive while the job handles it.
            del args, kwargs
            raise error.with_traceback(None) from None

    return kernel


def _has_kernel(name: str, key: str) -> bool:
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(name, key))


def _is_view(name: str) -> bool:
    packet, _, overload = name.partition(".")
    results = torch._C._get_schema(packet, overload).returns
    return any(each.alias_info and not each.alias_info.is_write for each in results)


def _hide_our_frames() -> None:
    """A job that comes close to its recursion limit must not be pushed over it."""
    get_limit, set_limit = sys.getrecursionlimit, sys.setrecursionlimit
    set_limit(get_limit() + OUR_FRAMES)
    vars(sys).update(
        getrecursionlimit=lambda: get_limit() - OUR_FRAMES,
        setrecursionlimit=lambda limit: set_limit(min(limit + OUR_FRAMES, 2**31 - 1)),
    )


def hide_from_dynamo(kernel: Callable[..., Any]) -> None:
    frames = torch._C._dynamo.eval_frame
    if hasattr(frames, "set_code_exec_strategy"):
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(kernel.__code__, frames._FrameExecStrategy(skip, skip))
    else:
        frames.skip_code(kernel.__code__)


def _register(space: str, chosen: dict[str, rules.Rule]) -> None:
    library = torch.library.Library(space, "IMPL")
    _libraries.append(library)
    for name, rule in chosen.items():
        library.impl(name, _kernel(space, name, rule), "BackendSelect", with_keyset=True)


def install() -> None:
    on_device = torch._C._dispatch_get_registrations_for_dispatch_key("CUDA")
    chosen = {}
    for whole_name in [*on_device, "aten::copy_"]:
        space, _, name = whole_name.partition("::")
        packet = name.partition(".")[0]
        if (
            space == "aten"
            and packet not in LEFT_ALONE
            and name not in OUT_OF_REACH
            and not _has_kernel(whole_name, "BackendSelect")
            and not _is_view(whole_name)
        ):
            chosen[name] = rules.rule_for(packet)
    _register("aten", chosen)
    _register(
        "c10d", {k: rule for k, rule in collectives.RULES.items() if f"c10d::{k}" in on_device}
    )
    hide_from_dynamo(_kernel("aten", "copy_", calls.follow))
    _hide_our_frames()
