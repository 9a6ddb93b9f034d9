"""Which module's arrival starts what."""

import atexit

from _vramtrace import (
    arrivals,
    for_cupy,
    for_jax,
    for_megengine,
    for_mindspore,
    for_paddle,
    for_rmm,
    for_torch,
    for_triton,
    native,
    pools,
)


def tick() -> None:
    native.ask_for_ticks(pools.has_gauges())
    arrivals.welcome_those_present()
    pools.sample()


atexit.register(native.retire)
arrivals.await_modules(
    {
        "cupy": for_cupy.attach,
        "jax": for_jax.attach,
        "megengine": for_megengine.attach,
        "mindspore": for_mindspore.attach_last,
        "mindspore._c_expression": for_mindspore.attach,
        "paddle.base.core": for_paddle.attach_pool,
        "paddle.jit.dy2static.program_translator": for_paddle.attach_source_translator,
        "paddle.jit.sot.opcode_translator.executor.executor_cache": (
            for_paddle.attach_bytecode_translator
        ),
        "rmm": for_rmm.attach,
        "torch": for_torch.attach_layers,
        "torch._dynamo.convert_frame": for_torch.attach_compiler,
        "triton": for_triton.attach,
    }
)
