"""The tree of a job's nn.Modules, and which tensors are their parameters, gradients and state."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from _vramtrace import autograd, guest, native, paths

OTHER, PARAMETER, FROZEN, GRADIENT, OPTIMIZER_STATE = range(5)  # enum role


def _table(owner: Any, name: str) -> list[tuple[Any, Any]]:
    table = paths.namespace_of(owner).get(name)
    return list(dict.items(table)) if issubclass(type(table), dict) else []  # type: ignore[arg-type]


def _children(layer: Any) -> list[tuple[Any, Any]]:
    return [(name, child) for name, child in _table(layer, "_modules") if child is not None]


def weights(layer: Any) -> list[tuple[Any, Any]]:
    return _table(layer, "_parameters") + _table(layer, "_buffers")


def record_tree(torch: Any, layers: list[Any], name_of_root: Callable[[Any], str]) -> list[Any]:
    """Returns the layers in the order of named_modules()."""
    lists = (torch.nn.Sequential, torch.nn.ModuleList)
    inner = {id(child) for layer in layers for _, child in _children(layer)}
    waiting = [(name_of_root(layer), layer, 0) for layer in layers[::-1] if id(layer) not in inner]
    ordered: dict[int, Any] = {}
    while waiting:
        name, layer, parent = waiting.pop()
        if id(layer) not in ordered:
            ordered[id(layer)] = layer
            is_list = issubclass(type(layer), lists)
            native.add_layer(id(layer), parent, guest.encode(str(name)), is_list)
            waiting.extend((name, child, id(layer)) for name, child in _children(layer)[::-1])
    return list(ordered.values())


def find_roles(
    tensors: autograd.Tensors, layers: list[Any], optimizers: list[Any]
) -> tuple[dict[int, tuple[int, int]], list[tuple[int, int]]]:
    """The role and the layer's id, by address; and each further layer that a weight is tied to."""
    roles: dict[int, tuple[int, int]] = {}
    ties = []
    for layer in layers:
        for _, tensor in weights(layer):
            if tensors.address(tensor):
                role = PARAMETER if tensors.takes_gradient(tensor) else FROZEN
                if tensors.address(tensor) in roles:
                    ties.append((tensors.address(tensor), id(layer)))
                roles.setdefault(tensors.address(tensor), (role, id(layer)))
                roles.setdefault(tensors.address(tensors.gradient(tensor)), (GRADIENT, id(layer)))
    roles.pop(0, None)
    for optimizer in optimizers:
        for parameter, state in _table(optimizer, "state"):
            _, layer = roles.setdefault(tensors.address(parameter), (PARAMETER, 0))
            for value in list(state.values()) if type(state) is dict else ():
                roles.setdefault(tensors.address(value), (OPTIMIZER_STATE, layer))
    roles.pop(0, None)
    return roles, ties
