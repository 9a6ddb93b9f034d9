"""Puts a kernel of ours in front of each of PyTorch's CUDA kernels.

The device's own kernel still runs, and makes every allocation that it would.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from _simgpu import calls, collectives, rules, values
from _simgpu.progress import state

# They change no element, or their result is a view.
LEFT_ALONE = ("resize_", "set_", "record_stream", "is_set_to", "_assert_async", "_resize_output_")
# pow.Scalar gives it a number that is wrapped on the device, which Python cannot be shown.
OUT_OF_REACH = ("pow.Tensor_Tensor_out",)
# They make a new tensor of real numbers, which steers no program. Each call of ours costs time.
NEVER_STEERING = re.compile(
    r"(mm|bmm|addmm|baddbmm|silu|gelu|rsqrt|\w+_backward(_data)?|\w*convolution\w*|\w*attention\w*)$"
)
# Frames that our kernels add to the job's own.
OUR_FRAMES = 50
_CUDA = torch._C.DispatchKey.CUDA
_BELOW_US = torch._C._dispatch_keyset_full_after(torch._C.DispatchKey.BackendSelect)
# Such as Meta and SparseCUDA, whose tensors have no storage of the usual kind.
_OTHERS = [getattr(torch._C.DispatchKey, name) for name in ("Meta", "Sparse", "SparseCsr")]
_OTHERS += [torch._C.DispatchKey.Quantized, torch._C.DispatchKey.NestedTensor]
_name_of_keys: Any = getattr(torch._C.DispatchKeySet, "raw_repr", repr)
_DisableTorchFunction = torch._C.DisableTorchFunction
_address = torch._C._storage_address
_known = values.Contents.addresses
_libraries: list[Any] = []


def _is_unknown_copy(target: Tensor, source: Tensor) -> bool:
    is_known = _address(target) in _known or _address(source) in _known
    return target.is_cuda and source.is_cuda and not is_known


def _kernel(space: str, name: str, rule: rules.Rule) -> Callable[..., Any]:
    packet, _, overload = name.partition(".")
    operator = None
    is_quick = False
    # By the keys of a call: those below ours, and whether they are the device's.
    routes: dict[int, tuple[Any, bool]] = {}

    def kernel(keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        nonlocal operator, is_quick
        state.operators += 1
        if state.wake:
            state.wake()
        if operator is None:
            overloads = getattr(getattr(torch.ops, space), packet)
            operator = calls.Operator(getattr(overloads, overload or "default"))
            is_quick = rule is calls.follow and operator.is_simple
        bits = _name_of_keys(keys)
        if bits not in routes:
            keys &= _BELOW_US
            routes[bits] = keys, keys.has(_CUDA) and not any(keys.has(key) for key in _OTHERS)
        keys, is_ours = routes[bits]
        try:
            with _DisableTorchFunction():
                for place in operator.tensor_places:
                    if place < len(args) and type(args[place]) in calls.NUMBERS:
                        args = operator.with_numbers_wrapped(args)
                result = None
                if not is_ours:
                    return operator.redispatch(keys, *args, **kwargs)
                # Nearly every call makes real numbers of unknown ones, and leaves nothing to note.
                if is_quick and _address(args[0]) not in _known and args[0].is_cuda:
                    result = operator.redispatch(keys, *args, **kwargs)
                    if type(result) is Tensor and result.dtype.is_floating_point:
                        return result
                elif name == "copy_" and _is_unknown_copy(*args[:2]):
                    return operator.redispatch(keys, *args, **kwargs)
                call: Any = calls.Call(operator, keys, args, kwargs)
                call.result = result
                return rule(call)
        except RuntimeError as error:
            # Our frames would keep the tensors alive while the job handles it.
            args, kwargs, call, result = (), {}, None, None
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
            and not (NEVER_STEERING.match(packet) and "." not in name)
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
