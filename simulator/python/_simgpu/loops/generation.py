"""Takes Transformers' generate() from its first few tokens straight to its last few."""

from __future__ import annotations

import functools
from typing import Any

import torch

from _simgpu import progress

TOKENS_AT_EACH_END = 4
WORTH_SKIPPING = 32
# Any other kind of cache, or a generation that keeps its scores, is run token by token.
PLAIN_LAYERS = ("DynamicLayer", "DynamicSlidingWindowLayer")
KEEPING = ("output_scores", "output_logits", "output_attentions", "output_hidden_states")
REPEATED = ("attention_mask", "token_type_ids", "mm_token_type_ids")


def _repeated(tensor: Any, count: int, dim: int = -1) -> Any:
    shape = list(tensor.shape)
    shape[dim] = count
    return tensor.narrow(dim, -1, 1).expand(shape)


def _plain_cache(arguments: dict[str, Any]) -> Any:
    cache = arguments.get("cache") or arguments.get("past_key_values")
    cache = getattr(cache, "self_attention_cache", cache)
    layers = getattr(cache, "layers", None)
    is_plain = layers and all(type(each).__name__ in PLAIN_LAYERS for each in layers)
    return cache if is_plain and not getattr(cache, "offloading", False) else None


def _lengthen(ids: Any, arguments: dict[str, Any], prefix: str, count: int) -> None:
    for layer in _plain_cache(arguments).layers:
        # A sliding window's update takes room for all that it is given.
        part = getattr(layer, "sliding_window", None) and min(layer.sliding_window // 8 + 1, count)
        for done in range(0, count, part or count):
            size = min(part or count, count - done)
            layer.update(_repeated(layer.keys, size, -2), _repeated(layer.values, size, -2))
    for name in (prefix + each for each in REPEATED):
        if arguments.get(name) is not None:
            arguments[name] = torch.cat([arguments[name], _repeated(arguments[name], count)], -1)
    positions = arguments.get(prefix + "position_ids")
    if positions is not None:
        more = positions[..., -1:] + torch.arange(1, count + 1, device=positions.device)
        arguments[prefix + "position_ids"] = torch.cat([positions, more], -1)
    if arguments.get("cache_position") is not None:
        arguments["cache_position"] = arguments["cache_position"] + count
    ids.set_(torch.cat([ids, _repeated(ids, count)], -1))


def patch(module: Any) -> None:
    """The loop updates its model's arguments, and then asks its criteria whether to stop."""
    update = module.GenerationMixin._update_model_kwargs_for_generation
    should_stop = module.StoppingCriteriaList.__call__
    sample = module.GenerationMixin._sample
    may_skip = [False]
    latest: list[tuple[dict[str, Any], str]] = []

    @functools.wraps(sample)
    def sampled(*args: Any, **kwargs: Any) -> Any:
        settings = kwargs.get("generation_config")
        may_skip.append(bool(settings) and not any(getattr(settings, each, 0) for each in KEEPING))
        try:
            return sample(*args, **kwargs)
        finally:
            may_skip.pop()

    @functools.wraps(update)
    def updated(model: Any, *args: Any, **kwargs: Any) -> Any:
        arguments = update(model, *args, **kwargs)
        latest[:] = [(arguments, "decoder_" * model.config.is_encoder_decoder)]
        return arguments

    def asked(criteria: Any, ids: Any, scores: Any, **kwargs: Any) -> Any:
        arguments, prefix = latest.pop() if latest else ({}, "")
        criteria._simgpu_tokens = tokens = getattr(criteria, "_simgpu_tokens", 0) + 1
        count = (criteria.max_length or 0) - ids.shape[-1] - TOKENS_AT_EACH_END
        is_due = tokens == TOKENS_AT_EACH_END and count > WORTH_SKIPPING
        if is_due and may_skip[-1] and _plain_cache(arguments):
            _lengthen(ids, arguments, prefix, count)
            progress.note_generation(2 * TOKENS_AT_EACH_END, count)
        return should_stop(criteria, ids, scores, **kwargs)

    module.GenerationMixin._update_model_kwargs_for_generation = updated
    module.GenerationMixin._sample = sampled
    module.StoppingCriteriaList.__call__ = asked
