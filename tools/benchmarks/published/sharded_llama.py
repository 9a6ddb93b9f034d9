"""Llama 3 8B under FSDP2, as torchtitan trained it in 2024. usage: sharded_llama.py [compile]

Attention and every other product are kept for the backward pass, and the rest is recomputed.
"""

from __future__ import annotations

import collections
import functools
import sys
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributed import fsdp
from torch.nn import functional
from torch.utils import checkpoint

WORDS, WIDTH, HIDDEN, LAYERS, HEAD, KEY_HEADS = 128256, 4096, 14336, 32, 128, 8
BATCH, LENGTH = 2, 8192
linear = functools.partial(nn.Linear, bias=False)


def normed(x: Tensor, weight: Tensor) -> Tensor:
    wide = x.float()
    return (wide * (wide.pow(2).mean(-1, keepdim=True) + 1e-5).rsqrt()).type_as(x) * weight


def rotated(x: Tensor, turns: Tensor) -> Tensor:
    pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * turns).flatten(3).type_as(x)


def kept_operators() -> Any:
    products: collections.Counter[bool] = collections.Counter()

    def is_kept(context: Any, operator: Any, *_: Any, **__: Any) -> Any:
        is_product = operator == torch.ops.aten.mm.default
        products[context.is_recompute] += is_product
        kept = products[context.is_recompute] % 2 if is_product else "attention" in str(operator)
        policy = checkpoint.CheckpointPolicy
        return policy.MUST_SAVE if kept else policy.PREFER_RECOMPUTE

    return checkpoint.create_selective_checkpoint_contexts(is_kept)


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.norms = nn.ParameterList(torch.ones(WIDTH) for _ in range(2))
        self.query, self.out = linear(WIDTH, WIDTH), linear(WIDTH, WIDTH)
        self.key, self.value = linear(WIDTH, KEY_HEADS * HEAD), linear(WIDTH, KEY_HEADS * HEAD)
        self.gate, self.up = linear(WIDTH, HIDDEN), linear(WIDTH, HIDDEN)
        self.down = linear(HIDDEN, WIDTH)

    def attend(self, x: Tensor, turns: Tensor) -> Tensor:
        q, k, v = (part(x).unflatten(-1, (-1, HEAD)) for part in (self.query, self.key, self.value))
        q, k = rotated(q, turns), rotated(k, turns)
        k, v = (each.repeat_interleave(q.shape[2] // KEY_HEADS, 2) for each in (k, v))
        heads = (each.transpose(1, 2) for each in (q, k, v))
        mixed = functional.scaled_dot_product_attention(*heads, is_causal=True)
        return self.out(mixed.transpose(1, 2).flatten(2))

    def compute(self, x: Tensor, turns: Tensor) -> Tensor:
        x = x + self.attend(normed(x, self.norms[0]), turns)
        y = normed(x, self.norms[1])
        return x + self.down(functional.silu(self.gate(y)) * self.up(y))

    def forward(self, x: Tensor, turns: Tensor) -> Tensor:
        return checkpoint.checkpoint(
            self.compute, x, turns, use_reentrant=False, context_fn=kept_operators
        )


class Llama(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(WORDS, WIDTH)
        self.blocks = nn.ModuleList(Block() for _ in range(LAYERS))
        self.norm = nn.Parameter(torch.ones(WIDTH))
        self.head = linear(WIDTH, WORDS)

    def forward(self, ids: Tensor, turns: Tensor) -> Tensor:
        x = self.embedding(ids)
        for block in self.blocks:
            x = block(x, turns)
        return self.head(normed(x, self.norm))


torch.distributed.init_process_group("nccl")
# The only fused attention of its day.
torch.backends.cuda.enable_cudnn_sdp(False)
with torch.device("meta"):
    model = Llama()
precision = fsdp.MixedPrecisionPolicy(torch.bfloat16, torch.float32)
for block in model.blocks:
    if "compile" in sys.argv:
        block.forward = torch.compile(block.forward, fullgraph=True)
    fsdp.fully_shard(block, mp_policy=precision, reshard_after_forward=block != model.blocks[-1])
fsdp.fully_shard(model, mp_policy=precision, reshard_after_forward=True)
model.to_empty(device="cuda")
optimizer = torch.optim.AdamW(model.parameters())
angles = torch.ones(LENGTH, 1, HEAD // 2, dtype=torch.complex64, device="cuda")
for _ in range(3):
    tokens = torch.ones(BATCH, LENGTH, dtype=torch.long, device="cuda")
    optimizer.zero_grad()
    logits = model(tokens, angles)
    loss = functional.cross_entropy(logits.flatten(0, 1).float(), tokens.flatten())
    del logits
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
    optimizer.step()
