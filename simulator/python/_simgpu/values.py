"""What the host knows of the contents of device tensors. It is kept on their storage.

Autograd adds in place only to a gradient whose storage Python has never seen, so no other storage
is touched, and no gradient is followed.
"""

from __future__ import annotations

import torch
from torch import Tensor

# Ids, masks and offsets steer a program, so larger ones are followed than of other types.
CONTROL_TYPES = (torch.int64, torch.int32, torch.bool)
MOST_CONTROL_ELEMENTS = 1 << 20
MOST_OTHER_ELEMENTS = 1 << 16
# The one-hot mask of a router's choices has a row for each expert, and is followed however many.
MOST_ONE_HOT_BYTES = 1 << 29
MOST_HOST_BYTES = 1 << 30
# It is finite, positive, and neither of the ends of a probability.
UNKNOWN_FLOAT = 0.5


class Contents:
    """A storage's elements: all of them, or one that they all equal."""

    host_bytes = 0
    # The id of the latest, for each storage that has one.
    addresses: dict[int, int] = {}

    def __init__(self, elements: Tensor, tensor: Tensor, is_guessed: bool) -> None:
        self.elements = elements
        self.storage_bytes = tensor.untyped_storage().nbytes()
        self.is_guessed = is_guessed
        self.size = elements.nbytes
        self.address = torch._C._storage_address(tensor)
        Contents.host_bytes += self.size
        self.addresses[self.address] = id(self)

    def __del__(self) -> None:
        type(self).host_bytes -= self.size
        if self.addresses.get(self.address) == id(self):
            del self.addresses[self.address]


def has_contents(tensor: Tensor) -> bool:
    return torch._C._storage_address(tensor) in Contents.addresses


def is_small(tensor: Tensor, elements: int | None = None) -> bool:
    most = MOST_CONTROL_ELEMENTS if tensor.dtype in CONTROL_TYPES else MOST_OTHER_ELEMENTS
    return (tensor.numel() if elements is None else elements) <= most


def is_real_number(tensor: Tensor) -> bool:
    return bool(tensor.dtype.is_floating_point or tensor.dtype.is_complex)


def stand_in(tensor: Tensor) -> Tensor:
    """What each element of an unknown tensor reads as."""
    value = UNKNOWN_FLOAT if is_real_number(tensor) else 0
    return torch.full((), value, dtype=tensor.dtype, device="cpu")


def contents_of(tensor: Tensor) -> Contents | None:
    if not has_contents(tensor):
        return None
    storage = tensor.untyped_storage()
    contents: Contents | None = storage.__dict__.get("_simgpu")
    if (
        contents is None
        or contents.storage_bytes != storage.nbytes()
        or (contents.elements.dim() == 0 and contents.elements.dtype != tensor.dtype)
    ):
        return None
    return contents


def is_uniform(contents: Contents | None) -> bool:
    return contents is None or contents.elements.dim() == 0


def _view(elements: Tensor, tensor: Tensor) -> Tensor:
    return torch.empty(0, dtype=tensor.dtype, device="cpu").set_(
        elements.untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride()
    )


def element_of(tensor: Tensor, contents: Contents | None) -> Tensor:
    """Of a tensor whose contents are uniform."""
    return stand_in(tensor) if contents is None else contents.elements


def read(tensor: Tensor, contents: Contents | None) -> Tensor:
    """The tensor on the host. It must not be written to."""
    if contents is None or is_uniform(contents):
        return element_of(tensor, contents).expand(tensor.shape)
    return _view(contents.elements, tensor)


def set_whole(tensor: Tensor, elements: Tensor, is_guessed: bool) -> None:
    """Of a contiguous tensor that fills its storage, whatever its size."""
    tensor.untyped_storage().__dict__["_simgpu"] = Contents(elements.view(-1), tensor, is_guessed)


def forget(tensor: Tensor) -> None:
    if has_contents(tensor):
        tensor.untyped_storage().__dict__.pop("_simgpu", None)


def write(tensor: Tensor, value: Tensor, is_guessed: bool = False) -> None:
    """`value` is on the host, and is broadcast."""
    if (
        is_real_number(tensor)
        and not torch.is_grad_enabled()
        and torch._C._current_graph_task_id() >= 0
    ):
        forget(tensor)
        return
    storage = tensor.untyped_storage()
    room = storage.nbytes() // tensor.element_size()
    is_whole = tensor.numel() == room
    old = None if is_whole else contents_of(tensor)
    is_guessed |= not is_whole and old is not None and old.is_guessed
    if is_whole and value.numel() == 1:
        elements = value.reshape(()).to(tensor.dtype, copy=True)
    elif old is not None and not is_uniform(old):
        elements = old.elements
    elif is_small(tensor, room) and Contents.host_bytes < MOST_HOST_BYTES:
        elements = element_of(tensor, old).repeat(room)
    else:
        forget(tensor)
        return
    if elements.dim() > 0:
        _view(elements, tensor).copy_(value)
    storage.__dict__["_simgpu"] = Contents(elements, tensor, is_guessed)
