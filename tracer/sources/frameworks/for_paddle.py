"""Paddle: what to_static translates, from source or from bytecode."""

from __future__ import annotations

from typing import Any

from _vramtrace import arrays, compiles, native, signatures


def _describe_program(cache: Any, key: Any) -> compiles.Compile | None:
    # Those are the pieces of a translation that has been counted.
    if compiles.calling_frame("/paddle/jit/sot/"):
        return None
    return compiles.Compile(
        signatures.name_of(key.function_spec.dygraph_function),
        signatures.describe(key.input_args_with_spec, key.input_kwargs_with_spec),
        cache if key.class_instance is None else key.class_instance,
    )


def _describe_frame(_: Any, frame: Any, **__: Any) -> compiles.Compile:
    arguments = dict(frame.f_locals)
    layer = arguments.pop("self", None)
    return compiles.Compile(frame.f_code.co_name, signatures.describe((), arguments), layer)


def attach_source_translator(translator: Any) -> None:
    compiles.watch(translator.ProgramCache, "_build_once", "paddle", _describe_program)


def attach_bytecode_translator(cache: Any) -> None:
    compiles.watch(cache.OpcodeExecutorCache, "translate", "paddle", _describe_frame)


def attach_pool(core: Any) -> None:
    native.attach_hooks()
    arrays.scan_for("paddle_array", core.eager.Tensor)


ON_IMPORT = {
    "paddle.base.core": attach_pool,
    "paddle.jit.dy2static.program_translator": attach_source_translator,
    "paddle.jit.sot.opcode_translator.executor.executor_cache": attach_bytecode_translator,
}
