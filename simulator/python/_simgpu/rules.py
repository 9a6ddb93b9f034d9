"""Operators that the usual way would get wrong: reads, shapes that depend on data, and solvers."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch
from torch import Tensor

from _simgpu import values
from _simgpu.calls import HOST_ERRORS, Call, follow, tensors_in
from _simgpu.notes import note

Rule = Callable[[Call], Any]

# Their kernels are in cuSOLVER, or among cuBLAS's batched solvers.
SOLVERS = re.compile(
    r"_?linalg_(?!vector_norm|cross|matrix_exp)|_?cholesky|geqrf|ormqr|triangular_solve|lu_solve"
)
ROUTERS = re.compile(r"(?i)moe|expert|router|route_|gat(e|ing)\b")


def _is_known(tensor: Tensor) -> bool:
    contents = values.contents_of(tensor)
    return contents is not None and not contents.is_guessed


def _assumed(most: int) -> int:
    """How many elements of unknown values are selected: all, unless the other end is asked for."""
    return min(most, 1) if os.environ.get("SIMGPU_LEAST_CASE") else most


def _item(call: Call) -> Any:
    call.on_device()
    tensor = call.named["self"]
    return values.read(tensor, values.contents_of(tensor)).item()


def _copy(call: Call) -> Any:
    result = call.on_device()
    target, source = call.named["self"], call.named["src"]
    if not isinstance(source, Tensor) or target.is_meta or source.is_meta:
        return result
    contents = values.contents_of(source) if source.is_cuda else None
    if not target.is_cuda:
        if contents or values.is_small(source):
            target.copy_(values.read(source, contents))
    elif not source.is_cuda:
        values.write(target, source)
    elif contents and values.is_uniform(contents):
        values.write(target, contents.elements, contents.is_guessed)
    elif contents:
        values.write(target, values.read(source, contents), contents.is_guessed)
    else:
        values.forget(target)
    return result


def _any_or_all(call: Call) -> Any:
    """However large a uniform tensor is, one element answers for it."""
    tensor = call.named["self"]
    contents = values.contents_of(tensor)
    if not tensor.numel() or not values.is_uniform(contents):
        return follow(call)
    result = call.on_device()
    values.write(result, values.element_of(tensor, contents).bool(), not _is_known(tensor))
    return result


def _equal(call: Call) -> Any:
    call.on_device()
    pair = [(tensor, values.contents_of(tensor)) for tensor in call.inputs()]
    if len(pair) != 2 or pair[0][0].shape != pair[1][0].shape:
        return False
    is_uniform = all(values.is_uniform(contents) for _, contents in pair)
    left, right = ((values.element_of if is_uniform else values.read)(*each) for each in pair)
    return bool((left == right).all())


def _nonzero(call: Call) -> Any:
    """Indexing by a mask comes here too."""
    mask = call.named["self"]
    contents = values.contents_of(mask)
    if _is_known(mask) and not values.is_uniform(contents):
        return follow(call)
    result = call.on_device()
    if not _is_known(mask):
        note("worst-case", "nonzero and masks select every element")
    elif not values.element_of(mask, contents):
        return result
    count = mask.numel() if _is_known(mask) else _assumed(mask.numel())
    result.resize_(count, mask.dim())
    if values.is_small(result):
        shape = mask.shape if count == mask.numel() else (1,) * mask.dim()
        every = torch.ones(shape, dtype=torch.bool, device="cpu").nonzero()
        values.write(result, every, not _is_known(mask))
    return result


def _scatter(call: Call) -> Any:
    """As in one_hot: a large mask that is known from a few indices."""
    mask, index = call.named["self"], call.named["index"]
    before, indices = values.contents_of(mask), values.contents_of(index)
    if (
        "value" not in call.named
        or values.is_small(mask)
        or values.is_real_number(mask)
        or not (before and indices and values.is_uniform(before) and mask.is_contiguous())
        or mask.nbytes != mask.untyped_storage().nbytes()
        or mask.nbytes > values.MOST_ONE_HOT_BYTES
    ):
        return follow(call)
    result = call.on_device()
    elements = values.read(mask, before).clone(memory_format=torch.contiguous_format)
    elements.scatter_(call.named["dim"], values.read(index, indices), call.named["value"])
    values.set_whole(mask, elements, before.is_guessed or indices.is_guessed)
    return result


def _unique(call: Call) -> Any:
    tensor = call.named["self"]
    if _is_known(tensor) and values.is_small(tensor):
        return follow(call)
    note("worst-case", "unique finds no two elements alike")
    result = call.on_device()
    shape = tensor.shape if call.named.get("dim") is not None else (_assumed(tensor.numel()),)
    result[0].resize_(shape)
    for each in result:
        values.forget(each)
    if call.named.get("return_counts"):
        result[2].resize_(shape[call.named.get("dim") or 0]).fill_(1)
    return result


def _bincount(call: Call) -> Any:
    if not all(_is_known(each) for each in call.inputs()):
        note("unknown-shape", call.operator.name)
    return follow(call)


def _is_routing() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame and not ROUTERS.search(getattr(frame.f_code, "co_qualname", frame.f_code.co_name)):
        frame = frame.f_back
    return frame is not None


def _choose(call: Call) -> Any:
    """Indices among unknown scores are spread evenly, from the middle.

    So every expert gets tokens; and no sequence ends early, since the token that ends one is at
    one end of the vocabulary.
    """
    scores = call.named["self"]
    if values.contents_of(scores) or not values.is_real_number(scores) or not scores.numel():
        return follow(call)
    result = call.on_device()
    dim = call.named.get("dim", None if call.operator.name.startswith("arg") else -1)
    choices = scores.numel() if dim is None or not scores.dim() else scores.shape[dim]
    for output in tensors_in(result):
        values.forget(output)
        if output.dtype == torch.int64 and values.is_small(output):
            spread = (torch.arange(output.numel(), device="cpu") + choices // 2) % choices
            if dim is not None and output.dim() == scores.dim() > 0:
                moved = output.movedim(dim, -1).shape
                spread = spread.view(moved).movedim(-1, dim)
            values.write(output, spread.reshape(output.shape))
            if call.operator.name == "topk" and _is_routing():
                note("even", "topk")
    return result


def _solve(call: Call) -> Any:
    """Makes the outputs, and calls no library."""
    note("no-workspace", call.operator.name.strip("_"))
    twins: dict[int, Tensor] = {}

    def twin(tensor: Tensor, device: str) -> Tensor:
        made = torch.zeros_like(tensor, device=device)
        twins[id(made)] = tensor
        kept.append(made)
        return made

    kept: list[Tensor] = []
    try:
        result, written = call.with_tensors(lambda each: twin(each, "meta"))
    except HOST_ERRORS:
        result, written = call.with_tensors(lambda each: twin(each, "cpu"))
    device = call.inputs()[0].device
    for each in written:
        if id(each) not in twins:
            twins[id(each)] = torch.empty_like(each, device=device)
        elif twins[id(each)].shape != each.shape:
            twins[id(each)].resize_(each.shape)
        values.forget(twins[id(each)])
    if isinstance(result, Tensor):
        return twins[id(result)]
    return result and tuple(twins[id(each)] for each in result)


def _update_all(call: Call) -> Any:
    """An optimizer's lists are long, and all but their small tensors are unknown."""
    first = call.named["self"]
    if not first or not values.is_real_number(first[0]) or all(map(values.has_contents, first)):
        return follow(call)
    result = call.on_device()
    for name in call.operator.written:
        for tensor in call.named[name]:
            values.forget(tensor)
    return result


def _unscale(call: Call) -> Any:
    """No gradient is ever found to be infinite."""
    for gradient in call.named["self"]:
        values.forget(gradient)
    return call.on_device()


RULES: dict[str, Rule] = {
    "_local_scalar_dense": _item,
    "copy_": _copy,
    "any": _any_or_all,
    "all": _any_or_all,
    "equal": _equal,
    "mode": _solve,
    "nonzero": _nonzero,
    "scatter_": _scatter,
    "bincount": _bincount,
    "_amp_foreach_non_finite_check_and_unscale_": _unscale,
    "_use_cudnn_ctc_loss": lambda call: False,
    **dict.fromkeys(["_unique", "_unique2", "unique_dim", "unique_consecutive"], _unique),
    **dict.fromkeys(["argmax", "argmin", "topk", "sort", "multinomial", "max", "min"], _choose),
}


def rule_for(name: str) -> Rule:
    if name.startswith(("_foreach_", "_fused_adam")) and name.endswith("_"):
        return _update_all
    return RULES.get(name) or (_solve if SOLVERS.match(name) else follow)
