"""Trains a Llama of 7 billion parameters for ever; with a word, only imports what that takes."""

import sys

import torch
from transformers import LlamaConfig, LlamaForCausalLM

with torch.device("meta"):
    model = LlamaForCausalLM(LlamaConfig()).bfloat16()
optimizer = torch.optim.AdamW([torch.zeros(1)])
if not sys.argv[1:]:
    optimizer = torch.optim.AdamW(model.to_empty(device="cuda").parameters())
while not sys.argv[1:]:
    ids = torch.ones(1, 2048, dtype=torch.long, device="cuda")
    model(ids, labels=ids).loss.backward()
    optimizer.step()
    optimizer.zero_grad()
