"""On a GPU, Transformers fetches kernels from the Hub, which this machine may not reach."""

from typing import Any

from _simgpu.notes import note


def fall_back(layers: Any) -> None:
    load = getattr(layers, "_get_layer_memoize", None)
    if load is None:
        return

    def load_or_decline(repository: Any, layer: Any) -> Any:
        try:
            return load(repository, layer)
        except Exception as error:
            note("no-kernel", layer.kernel_layer_name)
            # The one error after which `kernels` keeps the layer's own forward().
            raise FileNotFoundError(error) from error

    layers._get_layer_memoize = load_or_decline
