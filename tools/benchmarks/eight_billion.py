"""Trains a Llama of 8 billion parameters, and prints a step's seconds.

usage: eight_billion.py STEPS
"""

import sys
import time

import torch
from transformers import LlamaConfig, LlamaForCausalLM

steps = int(sys.argv[1])
config = LlamaConfig(vocab_size=128256, intermediate_size=14336, num_key_value_heads=8)
with torch.device("meta"):
    model = LlamaForCausalLM(config).bfloat16()
optimizer = torch.optim.AdamW((model.to_empty(device="cuda") if steps else model).parameters())
times = []
for _ in range(steps):
    start = time.perf_counter()
    ids = torch.ones(1, 2048, dtype=torch.long, device="cuda")
    model(ids, labels=ids).loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    times.append(time.perf_counter() - start)
if times:
    print(sorted(times)[len(times) // 2])
