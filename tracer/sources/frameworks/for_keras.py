"""Keras 3: the steps of fit(), which all come from one line and run one graph."""

from __future__ import annotations

from typing import Any

from _vramtrace import compiles, native


def attach(callbacks: Any) -> None:
    compiles.listen(callbacks.CallbackList, "on_train_batch_begin", lambda _: native.mark_step())


ON_IMPORT = {"keras.src.callbacks.callback_list": attach}
