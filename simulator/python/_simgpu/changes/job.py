"""What the job has been seen to use, and what a change says of itself."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

from _simgpu.notes import note

# How much trouble a change is.
KEEPS_RESULTS, ALTERS_RESULTS, NEEDS_CARDS = range(3)
ALTERS_NUMBERS = "It alters the numbers a little."


# By vLLM's names, which the changes use.
SGLANG_SETTINGS = {
    "gpu_memory_utilization": "mem_fraction_static",
    "max_num_batched_tokens": "chunked_prefill_size",
    "enforce_eager": "disable_decode_cuda_graph",
    "tensor_parallel_size": "tp_size",
}


class Server(NamedTuple):
    """Its settings, and its bytes on the fullest card."""

    starts: bool
    context: int
    tokens: int  # that its cache holds
    card: int
    budget: int  # its share of the card
    utilization: float
    weights: int
    activations: int
    graphs: int
    left: int  # for its cache; below 0 if the rest is over the budget
    request: int  # of the cache, for the longest; 0 if it starts with less
    cards: int
    tensor_parallel_size: int
    heads: int
    batched_tokens: int  # 0 if prompts are not read in chunks
    is_eager: bool
    has_small_cache_type: bool
    is_quantized: bool


class Job:
    """Only settings and names, so that nothing of the job's is kept alive."""

    def __init__(self) -> None:
        self.arguments: SimpleNamespace | None = None  # Trainer's
        self.lightning: dict[str, Any] | None = None  # the settings of its Trainer
        self.batch_sizes: set[int] = set()  # of the job's own DataLoaders
        self.optimizers: set[str] = set()  # of torch.optim's classes
        self.loads_model = False  # through Transformers' from_pretrained or from_config
        self.has_pipeline = False  # of Diffusers
        self.loads_pipeline = False
        self.server: Any = None  # a Server
        self.is_distributed = bool(os.environ.get("RANK"))


class Offer(NamedTuple):
    change: str  # its word in a report
    trouble: int
    degree: str = ""
    share: float = 1.0  # of the bytes that it acts on, the most that it can save
    phase: str | None = None
    package: str | None = None
    cost: str | None = None
    ranks: int | None = None
    # For a server, whose changes do not follow from its tensors.
    acts_on: int | None = None
    words: str | None = None


class Change(NamedTuple):
    """One that this run is to make."""

    key: str
    job: Job

    @property
    def numbers(self) -> list[int]:
        return [int(part) for part in self.key.split(":")[1:]]

    def says(self, words: str) -> None:
        note("applied", f"{self.key} {words}")


def _server_setting(name: str) -> str:
    return SGLANG_SETTINGS.get(name, name) if os.environ["SIMGPU_SERVER"] == "SGLang" else name


def server_words(name: str, value: object) -> str:
    """As the server's command takes the setting, or else as its class does."""
    name = _server_setting(name)
    if not os.environ["SIMGPU_SERVER_COMMAND"]:
        call = "LLM()" if os.environ["SIMGPU_SERVER"] == "vLLM" else "Engine()"
        return f"pass {name}={value!r} to {call}".replace("'", '"')
    return f"give --{name.replace('_', '-')}{'' if value is True else f' {value}'}"


def set_in_server(change: Change, arguments: Any, name: str, value: object) -> None:
    setattr(arguments, _server_setting(name), value)
    change.says(server_words(name, value))


def smaller_batches(size: int) -> Iterator[int]:
    """Divisors, so that accumulation can make up the same batch; each at most half of the last."""
    last = size
    for smaller in range(size // 2, 0, -1):
        if size % smaller == 0 and 2 * smaller <= last:
            yield (last := smaller)


def half_type() -> str:
    import torch

    return "bfloat16" if torch.cuda.get_device_capability()[0] >= 8 else "float16"


def users_line(skipped: int = 0) -> str | None:
    """ "train.py:41", of the innermost frame that is the job's own; within so many, if given."""
    frame: Any = sys._getframe(1)
    count = 0
    while frame and (not skipped or count < skipped):
        file = frame.f_code.co_filename
        if not file.startswith("<") and "-packages/" not in file and "/lib/python3" not in file:
            return f"{file.removeprefix(os.getcwd() + '/')}:{frame.f_lineno}"
        count += not file.startswith("<vramtrace>")
        frame = frame.f_back
    return None


def bitsandbytes_adam(
    change: Change, cls: type, name: str, arguments: Any, named: dict[str, Any]
) -> Any:
    """The optimizer of that name in place of the job's Adam or AdamW; None for any other."""
    if cls.__name__ not in ("Adam", "AdamW"):
        return None
    import bitsandbytes

    change.says(f"use bitsandbytes.optim.{name} in place of {cls.__name__} at {users_line()}")
    settings = {key: value for key, value in named.items() if key not in ("fused", "foreach")}
    return getattr(bitsandbytes.optim, name)(*arguments, **settings)


def repeated_layers(model: Any) -> dict[str, list[Any]]:
    """The outermost lists of equal layers that have weights, by their paths."""
    import torch

    lists: dict[str, list[Any]] = {}
    for name, each in model.named_modules():
        if (
            isinstance(each, (torch.nn.ModuleList, torch.nn.Sequential))
            and len(each) > 1
            and len({type(layer) for layer in each}) == 1
            and next(each.parameters(), None) is not None
            and not any(name.startswith(f"{outer}.") or not outer for outer in lists)
        ):
            lists[name] = list(each)
    return lists
