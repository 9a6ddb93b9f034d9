"""Reads a DataLoader's batches on the host, so that the model need only be run on the largest."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import torch

from _simgpu import progress

# Batches that have all had one shape are taken to go on so, after this many or this much.
MOST_ALIKE = 100_000
MOST_BYTES_ALIKE = 2 << 30
MOST_DEPTH = 4
# Wrappers such as Accelerate's fetch a few batches ahead of the job.
LOOKAHEAD = 4

Sizes = dict[tuple[object, ...], int]


def sizes_of(item: Any, path: tuple[object, ...] = ()) -> Sizes:
    """Each dimension and length in a batch. A key that ends in None says what else is in it."""
    if hasattr(type(item), "shape") and hasattr(type(item), "nbytes"):
        sizes: Sizes = {(*path, i): size for i, size in enumerate(item.shape)}
        is_sparse = getattr(item, "layout", torch.strided) != torch.strided
        return sizes | {(*path, "bytes"): item._nnz() if is_sparse else item.nbytes}
    if isinstance(item, (str, bytes)):
        return {(*path, "length"): len(item)}
    if item is None or isinstance(item, (int, float)):
        return {}
    if isinstance(item, (list, tuple)) and item and isinstance(item[0], (int, float)):
        return {(*path, "length"): len(item)}
    parts: Any = item.items() if isinstance(item, Mapping) else None
    parts = enumerate(item) if isinstance(item, (list, tuple)) else parts
    if parts is None:
        fields = getattr(item, "__dict__", None)
        is_data = fields and (dataclasses.is_dataclass(item) or hasattr(item, "to"))
        if not is_data or isinstance(item, torch.nn.Module) or len(path) > MOST_DEPTH:
            return {(*path, None): 1}
        parts = vars(item).items()
    sizes = {(*path, "length"): len(item) if isinstance(item, (list, tuple)) else 0}
    for name, part in parts:
        # Of a list of samples, what counts is the sum and the largest.
        is_sample = isinstance(item, list) and len(item) > 3
        for key, size in sizes_of(part, (*path, "each" if is_sample else name)).items():
            sizes[key] = max(size, sizes.get(key, 0))
            if is_sample:
                sizes["sum", key] = sizes.get(("sum", key), 0) + size
    return sizes


def _weight(sizes: Sizes) -> int:
    return sum(size for key, size in sizes.items() if key[-1] in ("bytes", "length"))


class Survey:
    """What is known of one loader's batches."""

    def __init__(self, length: int | None) -> None:
        self.length = length
        self.read = 0  # in the pass that has read most
        self.bytes = 0
        self.largest: Sizes = {}
        self.are_alike = True
        self.heaviest: Any = None
        self.heaviest_weight = -1
        self.last: Any = None

    def add(self, batch: Any) -> list[tuple[object, ...]]:
        """Gives the sizes in which it is larger than all so far."""
        sizes = sizes_of(batch)
        self.are_alike &= not self.largest or sizes == self.largest
        self.bytes += _weight(sizes)
        if _weight(sizes) > self.heaviest_weight:
            self.heaviest, self.heaviest_weight = copy.deepcopy(batch), _weight(sizes)
        records = [key for key, size in sizes.items() if size > self.largest.get(key, -1)]
        self.largest.update((key, sizes[key]) for key in records)
        return records

    def is_enough(self) -> bool:
        is_much = self.read >= MOST_ALIKE or self.bytes >= MOST_BYTES_ALIKE
        return self.read == self.length or (self.are_alike and is_much)


class Pass:
    """One iterator over a loader. Once it repeats, it gives the heaviest batch over and over."""

    is_skipping = False
    # Whether the batch that is being skipped will never reach the job.
    is_far = False

    def __init__(self, loader: Any, iterator: Any, read: Callable[[Any], Any]) -> None:
        self.loader, self.iterator, self.read_from = loader, weakref.ref(iterator), read
        if "_simgpu" not in vars(loader):
            length = None
            with contextlib.suppress(TypeError, NotImplementedError):
                length = len(loader)
            vars(loader)["_simgpu"] = Survey(length)
        self.survey: Survey = vars(loader)["_simgpu"]
        self.position = self.read = 0
        self.repeats = False
        self.waiting: dict[tuple[object, ...], Any] = {}  # larger ones, by what is larger in them

    def left(self) -> int | None:
        return None if self.survey.length is None else self.survey.length - self.position

    def _read(self) -> Any:
        survey = self.survey
        try:
            batch = self.read_from(self.iterator())
        except StopIteration:
            survey.length = survey.read = self.read
            raise
        self.read += 1
        survey.read = max(survey.read, self.read)
        if self.read == survey.length:
            survey.last = copy.deepcopy(batch)
        return batch

    def read_ahead(self, count: int) -> None:
        """So that the next so many batches are known."""
        survey = self.survey
        self.repeats = True
        with contextlib.suppress(StopIteration):
            while survey.read < self.position + count and not survey.is_enough():
                batch = self._read()
                if self.read != survey.length or self._is_larger(batch):
                    self.waiting.update(dict.fromkeys(survey.add(batch), batch))
                progress.show("reading the data, batch", self.read, survey.length)
        if count > 1:
            progress.note_data(survey.read, survey.length, survey.are_alike)

    def _is_larger(self, batch: Any) -> bool:
        """The last batch is often short, which says nothing of the others."""
        largest = self.survey.largest
        return any(size > largest.get(key, -1) for key, size in sizes_of(batch).items())

    def _last(self) -> Any:
        """It may be short, and the job may count its samples."""
        loader, survey = self.loader, self.survey
        if survey.last is None and loader.batch_size and not loader.drop_last:
            with contextlib.suppress(Exception):
                samples = range(len(loader.sampler) % loader.batch_size or loader.batch_size)
                survey.last = loader.collate_fn([loader.dataset[i] for i in samples])
        return survey.heaviest if survey.last is None else survey.last

    def draw(self) -> Any:
        survey = self.survey
        if not self.repeats:
            batch = self._read()
            if self.read != survey.length or self._is_larger(batch):
                survey.add(batch)
            self.position += 1
            return batch
        if not Pass.is_skipping:
            self.read_ahead(1)
        if self.waiting:
            batch = next(iter(self.waiting.values()))
            self.waiting = {key: each for key, each in self.waiting.items() if each is not batch}
        elif survey.length is not None and self.position >= survey.length:
            raise StopIteration
        else:
            batch = self._last() if self.position + 1 == survey.length else survey.heaviest
        self.position += 1
        Pass.is_far &= survey.length is None or self.position + LOOKAHEAD < survey.length
        # The job may move its batch to the card in place.
        return batch if Pass.is_far else copy.deepcopy(batch)

    def skip(self, count: int) -> None:
        left = self.left()
        self.position += count if left is None else max(min(count, left - 1), 0)


def patch_accelerate(module: Any) -> None:
    """Its loaders move each batch to the card, which is of no use for one that is skipped."""
    send = module.send_to_device
    module.send_to_device = lambda batch, *args, **kwargs: (
        batch if Pass.is_far else send(batch, *args, **kwargs)
    )
