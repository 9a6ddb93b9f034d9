"""One call of an operator on the device, and the same call on the host where that is cheap."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from _simgpu import values

# The job's own random numbers on the host must come out as they would beside a real card.
_generator = torch.Generator()
# What the host's kernels raise for a type or a value that only the device's would have taken.
HOST_ERRORS = (RuntimeError, IndexError, ValueError, TypeError)
NUMBERS = (bool, int, float, complex)


def tensors_in(item: Any) -> list[Tensor]:
    items = item if isinstance(item, (list, tuple)) else (item,)
    return [each for each in items if isinstance(each, Tensor) and each.is_cuda]


def mapped(item: Any, change: Callable[[Tensor], Tensor]) -> Any:
    if isinstance(item, (list, tuple)):
        return [mapped(each, change) if isinstance(each, Tensor) else each for each in item]
    if isinstance(item, torch.device):
        return torch.device("cpu")
    return change(item) if isinstance(item, Tensor) and item.is_cuda else item


@functools.lru_cache(maxsize=1024, typed=True)
def _wrapped(number: complex, other: torch.dtype | None, has_dimensions: bool) -> Tensor:
    """A tensor that gives the operator the same type of result as the number would."""
    with torch.inference_mode(False):
        like = torch.empty([1] * has_dimensions, dtype=other, device="cpu") if other else number
        dtype = torch.result_type(like, number)
        if has_dimensions and dtype == other:
            dtype = {float: torch.float64, int: torch.int64}.get(type(number), dtype)
        widest = torch.float64 if isinstance(number, float) else None
        return torch.tensor(number, dtype=widest, device="cpu").to(dtype)


class Operator:
    def __init__(self, overload: Any) -> None:
        self.overload = overload
        # OpOverload.redispatch would put a line of PyTorch's own in every stack.
        self.redispatch = overload._handle.redispatch_boxed
        arguments = overload._schema.arguments
        self.name: str = overload._schema.name.split("::")[1]
        self.names = [each.name for each in arguments]
        self.tensor_places = [i for i, each in enumerate(arguments) if str(each.type) == "Tensor"]
        self.written = [
            each.name for each in arguments if each.alias_info and each.alias_info.is_write
        ]
        # What these held before does not matter.
        self.overwritten = [each.name for each in arguments if each.is_out]
        self.is_random = torch.Tag.nondeterministic_seeded in overload.tags
        if self.name in ("fill_", "zero_", "normal_", "uniform_", "random_", "bernoulli_"):
            self.overwritten.append("self")
        self.is_pointwise = not self.is_random and (
            torch.Tag.pointwise in overload.tags or self.name in ("fill_", "zero_")
        )
        # Such a one writes to nothing but its result, whose contents follow from its first input's.
        self.is_simple = (
            self.tensor_places[:1] == [0]
            and self.written in ([], self.names[:1])
            and not self.overwritten
        )
        self.has_dynamic_shape = torch.Tag.dynamic_output_shape in overload.tags

    def with_numbers_wrapped(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        """PyTorch gives Python a number for a tensor that wraps one, and will not take it back."""
        for i in self.tensor_places:
            if i < len(args) and type(args[i]) in NUMBERS:
                other = next((each for each in args if isinstance(each, Tensor)), None)
                kind = (None, False) if other is None else (other.dtype, other.dim() > 0)
                args = (*args[:i], _wrapped(args[i], *kind), *args[i + 1 :])
        return args


class Call:
    def __init__(
        self, operator: Operator, keys: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        self.operator = operator
        self.keys = keys
        self.args = args
        self.kwargs = kwargs
        self.result: Any = None  # if the device's kernel has run already
        self.named = {**dict(zip(operator.names, args)), **kwargs}

    def on_device(self) -> Any:
        if self.result is not None:
            return self.result
        return self.operator.redispatch(self.keys, *self.args, **self.kwargs)

    def with_tensors(self, change: Callable[[Tensor], Tensor]) -> tuple[Any, list[Tensor]]:
        """Calls the operator on other tensors. Gives its result, and all that it wrote."""
        named = {name: mapped(item, change) for name, item in self.named.items()}
        if "generator" in self.operator.names:
            named["generator"] = _generator
        args = [named.pop(name) for name in self.operator.names[: len(self.args)]]
        result = self.operator.overload(*args, **named)
        named.update(zip(self.operator.names, args))
        return result, self._outputs(result, named, lambda each: isinstance(each, Tensor))

    def _outputs(self, result: Any, named: dict[str, Any], test: Callable[[Any], bool]) -> Any:
        found = {}
        for item in [result, *(named.get(name) for name in self.operator.written)]:
            for each in item if isinstance(item, (list, tuple)) else (item,):
                if test(each):
                    found[id(each)] = each
        return list(found.values())

    def outputs(self, result: Any) -> Any:
        return self._outputs(result, self.named, lambda each: isinstance(each, Tensor))

    def inputs(self) -> list[Tensor]:
        return [
            tensor
            for name, item in self.named.items()
            if name not in self.operator.overwritten
            for tensor in tensors_in(item)
        ]


def _host_inputs(call: Call) -> dict[int, Tensor] | None:
    """By the id of each input; None if they are too large. Uniform ones may be one element."""
    known = [(tensor, values.contents_of(tensor)) for tensor in call.inputs()]
    if call.operator.is_pointwise and all(values.is_uniform(each) for _, each in known):
        # A tensor with no dimensions takes another part in the promotion of types.
        return {
            id(tensor): values.element_of(tensor, each).reshape((1,) * tensor.dim())
            for tensor, each in known
        }
    if all(values.is_small(tensor) or not values.is_uniform(each) for tensor, each in known):
        return {id(tensor): values.read(tensor, each) for tensor, each in known}
    return None


def _compute(call: Call, inputs: dict[int, Tensor], outputs: list[Tensor]) -> list[Tensor]:
    is_one_element = call.operator.is_pointwise and all(t.numel() == 1 for t in inputs.values())
    if not is_one_element and not all(values.is_small(each) for each in outputs):
        return []
    written = {id(each) for each in outputs}

    def on_host(tensor: Tensor) -> Tensor:
        if id(tensor) not in inputs:
            shape = (1,) * tensor.dim() if is_one_element else tensor.shape
            return torch.empty(shape, dtype=tensor.dtype, device="cpu")
        value = inputs[id(tensor)]
        return value.clone() if id(tensor) in written else value

    return call.with_tensors(on_host)[1]


def follow(call: Call) -> Any:
    """The usual way: an output is known if it is small and its inputs are known.

    An integer or a truth value that comes of unknown inputs is guessed from their stand-ins.
    """
    operator = call.operator
    contents = [values.contents_of(tensor) for tensor in call.inputs()]
    is_known = None not in contents
    inputs = None
    if is_known and operator.written:
        # The device's kernel may call other operators, which write to the same tensors.
        inputs = _host_inputs(call)
        for name in operator.written:
            for tensor in tensors_in(call.named.get(name)):
                if inputs and id(tensor) in inputs:
                    inputs[id(tensor)] = inputs[id(tensor)].clone()
    result = call.on_device()
    outputs = call.outputs(result)
    computed: list[Tensor] = []
    is_wanted = is_known or not all(values.is_real_number(each) for each in outputs)
    if is_wanted and (not operator.is_random or "generator" in operator.names):
        inputs = _host_inputs(call) if inputs is None else inputs
        with contextlib.suppress(*HOST_ERRORS):
            computed = [] if inputs is None else _compute(call, inputs, outputs)
    is_guessed = any(each is None or each.is_guessed for each in contents)
    for i, output in enumerate(outputs):
        value = computed[i] if len(computed) == len(outputs) else None
        if not output.is_cuda:
            continue
        if value is not None and operator.has_dynamic_shape and value.shape != output.shape:
            output.resize_(value.shape)
        if (
            value is not None
            and (is_known or not values.is_real_number(output))
            and (value.shape == output.shape or value.numel() == 1)
        ):
            values.write(output, value, is_guessed)
        else:
            values.forget(output)
    return result
