"""The moments at which a job is observed, and at which a change can act."""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.util
import itertools
import json
import os
import threading
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

from _simgpu.changes.job import Change, Job, users_line
from _simgpu.imports import patch_after_import
from _simgpu.notes import note

# From the least trouble for the user to the most.
FILES = (
    "no_grad",
    "eval_accumulation",
    "fused_optimizer",
    "allocator",
    "decoder_slicing",
    "decoder_tiling",
    "checkpointing",
    "eval_batch",
    "batch",
    "chunked_loss",
    "mixed_precision",
    "offload",
    "eight_bit_optimizer",
    "paged_optimizer",
    "half_weights",
    "lora",
    "four_bit",
    "eight_bit",
    "shard",
)
SERVER_FILES = (
    "server_utilization",
    "server_batch",
    "server_eager",
    "server_context",
    "server_cache_type",
    "server_quantization",
    "server_cards",
)
OPTIMIZERS = ("Adam", "AdamW", "SGD", "RMSprop", "Adagrad", "Adadelta", "Adamax", "NAdam", "RAdam")

job = Job()
_changes = [Change(key, job) for key in os.environ.get("SIMGPU_CHANGES", "").split(",") if key]
_notes_written = itertools.count()
_last_offers = [""]
_this_thread = threading.local()


def _file(name: str) -> Any:
    return importlib.import_module(f"_simgpu.changes.{name.partition(':')[0]}")


def _acts_at(moment: str) -> list[tuple[Callable[..., Any], Change]]:
    files = [(_file(change.key), change) for change in _changes]
    return [(getattr(file, moment), change) for file, change in files if hasattr(file, moment)]


def act(moment: str, *arguments: Any) -> Any:
    """Gives what a change has made in place of the job's own, if one has."""
    made = None
    for function, change in _acts_at(moment):
        result = function(change, *arguments)
        made = made if result is None else result
    return made


def write_offers() -> None:
    if _changes and not job.server:
        return
    offers = [
        {
            **offer._asdict(),
            "key": f"{name}:{offer.degree}".rstrip(":"),
            "missing": None if not offer.package or _is_installed(offer.package) else offer.package,
        }
        for name in (SERVER_FILES if job.server and not job.optimizers else FILES)
        for offer in _file(name).offers(job)
    ]
    text = json.dumps(offers)
    if text != _last_offers[0]:
        _last_offers[0] = text
        note("offers", f"{os.getpid()}.{next(_notes_written)} {text}")


@functools.cache
def _is_installed(package: str) -> bool:
    return importlib.util.find_spec(package.replace("-", "_")) is not None


@contextlib.contextmanager
def _outermost(name: str) -> Iterator[bool]:
    """Whether this is the call that the job made, and not one inside that."""
    is_inside = getattr(_this_thread, name, False)
    setattr(_this_thread, name, True)
    try:
        yield not is_inside
    finally:
        setattr(_this_thread, name, is_inside)


def _around(cls: type, name: str, handler: Callable[..., Any]) -> None:
    """For the job's own call, `handler(call, first, arguments, named)` runs in its place."""
    member = next(vars(base)[name] for base in cls.__mro__ if name in vars(base))
    original = getattr(member, "__func__", member)

    @functools.wraps(original)
    def wrapper(first: Any, *arguments: Any, **named: Any) -> Any:
        with _outermost(handler.__name__) as is_outermost:
            if not is_outermost:
                return original(first, *arguments, **named)
            given = list(arguments)
            result = handler(lambda: original(first, *given, **named), first, given, named)
        write_offers()
        return result

    setattr(cls, name, classmethod(wrapper) if isinstance(member, classmethod) else wrapper)


def _around_in_subclasses(base: Any, name: str, handler: Callable[..., Any]) -> None:
    """A subclass may act on a setting before it calls its base, as TRL's do."""
    wrapped: set[type] = set()

    def new(cls: type, *_: Any, **__: Any) -> Any:
        if cls not in wrapped:
            wrapped.add(cls)
            _around(cls, name, handler)
        return object.__new__(cls)

    base.__new__ = staticmethod(new)


def _make_arguments(call: Callable[[], None], arguments: Any, *_: Any) -> None:
    act("on_trainer_arguments", arguments)
    call()


def _make_trainer(call: Callable[[], None], trainer: Any, given: list[Any], named: Any) -> None:
    act("on_trainer", type(trainer), given, named)
    call()
    job.arguments = SimpleNamespace(**{**vars(trainer.args), "distributed_state": None})


def _make_lightning(call: Callable[[], None], _: Any, __: Any, named: dict[str, Any]) -> None:
    act("on_lightning", named)
    call()
    job.lightning = {key: value for key, value in named.items() if type(value) in (int, str)}


def _fit_lightning(call: Callable[[], None], trainer: Any, given: list[Any], named: Any) -> None:
    act("on_lightning_fit", trainer, given[0] if given else named["model"])
    call()


def _make_loader(call: Callable[[], None], _: Any, given: list[Any], named: Any) -> None:
    if len(given) == 2:
        named["batch_size"] = given.pop()
    # A library's own loaders follow its settings.
    line = users_line(1)
    if line and type(named.get("batch_size")) is int:
        job.batch_sizes.add(named["batch_size"])
        act("on_loader", named, line)
    call()


def _make_optimizer(call: Callable[[], None], optimizer: Any, _: Any, named: Any) -> None:
    job.optimizers.add(
        next(c.__name__ for c in type(optimizer).__mro__ if c.__name__ in OPTIMIZERS)
    )
    act("on_optimizer", type(optimizer), named)
    call()


def _new_optimizer(cls: type, *arguments: Any, **named: Any) -> Any:
    return act("in_place_of_optimizer", cls, arguments, named) or object.__new__(cls)


def _load_model(call: Callable[[], Any], _: Any, __: Any, named: dict[str, Any]) -> Any:
    job.loads_model = True
    act("on_load", named)
    model = call()
    return act("in_place_of_model", model) or model


def _build_model(call: Callable[[], Any], auto_class: Any, given: list[Any], named: Any) -> Any:
    job.loads_model = True
    act("on_load", named)
    if "quantization_config" in named:
        from _simgpu import weights

        config = given[0] if given else named.pop("config")
        folder = weights.folder_for(auto_class._model_mapping[type(config)], config)
        with _outermost("_load_model"):
            model = auto_class.from_pretrained(folder, **named)
    else:
        model = call()
    return act("in_place_of_model", model) or model


def _load_pipeline(call: Callable[[], Any], _: Any, __: Any, named: dict[str, Any]) -> Any:
    job.has_pipeline = job.loads_pipeline = True
    act("on_pipeline_load", named)
    with _outermost("_load_model"):
        return call()


def _move_pipeline(call: Callable[[], Any], pipeline: Any, given: list[Any], named: Any) -> Any:
    job.has_pipeline = True
    if not any("cuda" in str(value) for value in (*given, *named.values())):
        return call()
    act("on_pipeline", pipeline)
    return act("in_place_of_move", pipeline) or call()


def _watch_models(torch: Any) -> None:
    """The hooks would slow a job down, so only a run whose changes need them has them."""

    def before(module: Any, _: Any) -> None:
        if not torch.compiler.is_compiling():
            _this_thread.depth = getattr(_this_thread, "depth", 0) + 1
            if _this_thread.depth == 1:
                act("before_model", module)

    def after(module: Any, *_: Any) -> None:
        if not torch.compiler.is_compiling():
            _this_thread.depth -= 1
            if not _this_thread.depth:
                act("after_model", module)

    def backward(call: Callable[[], None], *_: Any) -> None:
        act("before_backward")
        call()

    torch.nn.modules.module.register_module_forward_pre_hook(before)
    torch.nn.modules.module.register_module_forward_hook(after, always_call=True)
    if _acts_at("before_backward"):
        _around(torch.Tensor, "backward", backward)


def patch_torch(torch: Any) -> None:
    _around(torch.utils.data.DataLoader, "__init__", _make_loader)
    for name in OPTIMIZERS:
        _around(getattr(torch.optim, name), "__init__", _make_optimizer)
        if _acts_at("in_place_of_optimizer"):
            getattr(torch.optim, name).__new__ = staticmethod(_new_optimizer)
    if _acts_at("before_model"):
        _watch_models(torch)
    torch.cuda._lazy_call(write_offers)


def patch_arguments(module: Any) -> None:
    if _changes:
        _around_in_subclasses(module.TrainingArguments, "__post_init__", _make_arguments)


def patch_trainer(module: Any) -> None:
    _around_in_subclasses(module.Trainer, "__init__", _make_trainer)


def patch_lightning(module: Any) -> None:
    _around(module.Trainer, "__init__", _make_lightning)
    if _changes:
        _around(module.Trainer, "fit", _fit_lightning)


def patch_models(module: Any) -> None:
    _around(module.PreTrainedModel, "from_pretrained", _load_model)


def patch_auto_models(module: Any) -> None:
    _around(module._BaseAutoModelClass, "from_config", _build_model)


def patch_pipelines(module: Any) -> None:
    _around(module.DiffusionPipeline, "from_pretrained", _load_pipeline)
    _around(module.DiffusionPipeline, "to", _move_pipeline)


def install() -> None:
    act("on_start")
    for module, patch in (
        ("torch", "patch_torch"),
        ("transformers.training_args", "patch_arguments"),
        ("transformers.trainer", "patch_trainer"),
        ("transformers.modeling_utils", "patch_models"),
        ("transformers.models.auto.auto_factory", "patch_auto_models"),
        ("lightning.pytorch.trainer.trainer", "patch_lightning"),
        ("pytorch_lightning.trainer.trainer", "patch_lightning"),
        ("diffusers.pipelines.pipeline_utils", "patch_pipelines"),
    ):
        patch_after_import(module, f"changes.hooks.{patch}")
