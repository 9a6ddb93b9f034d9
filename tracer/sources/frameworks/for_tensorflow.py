"""TensorFlow: each trace of a tf.function."""

from __future__ import annotations

from typing import Any

from _vramtrace import arrays, compiles, native, signatures

FOLDER = "/eager/polymorphic_function/"


def _describe(*arguments: Any, **_: Any) -> compiles.Compile | None:
    # tf.data traces the functions of each new pipeline, and no cache is meant to keep those.
    call = compiles.calling_frame(FOLDER + "polymorphic_function.py", "__call__")
    if not call:
        return None
    variables = call.f_locals
    signature = signatures.describe(variables["args"], variables["kwds"])
    return compiles.Compile(arguments[-1].name, signature, variables["self"])


def attach_tracing(tracing: Any) -> None:
    compiles.watch(tracing, "_create_concrete_function", "tensorflow", _describe)


def attach_tensors(operations: Any) -> None:
    native.attach_hooks()
    arrays.scan_for("tensorflow_array", operations.EagerTensor)


ON_IMPORT = {
    "tensorflow.python.framework.ops": attach_tensors,
    "tensorflow.python.eager.polymorphic_function.tracing_compilation": attach_tracing,
}
