"""Fine-tunes a small GPT-2 with Hugging Face's Trainer, and prints PyTorch's own memory figures.

Its batches vary in length, its gradients accumulate, and it evaluates now and then.
"""

import json
import random

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

import calm_exit  # noqa: F401

STEPS = 200
lengths = random.Random(0)


def collate(rows):
    tokens = torch.ones(len(rows), max(rows), dtype=torch.long)
    return {"input_ids": tokens, "labels": tokens, "attention_mask": torch.ones_like(tokens)}


trainer = Trainer(
    model=GPT2LMHeadModel(GPT2Config(n_layer=2, n_embd=192, n_head=3)),
    args=TrainingArguments(
        "output",
        per_device_train_batch_size=4,
        gradient_accumulation_steps=2,
        max_steps=STEPS,
        eval_strategy="steps",
        eval_steps=25,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
        remove_unused_columns=False,
    ),
    train_dataset=[lengths.randint(32, 256) for _ in range(8 * STEPS)],
    eval_dataset=[lengths.randint(32, 256) for _ in range(16)],
    data_collator=collate,
)
trainer.train()
stats = torch.cuda.memory_stats()
figures = {
    "peak_allocated": stats["allocated_bytes.all.peak"],
    "final_allocated": stats["allocated_bytes.all.current"],
    "peak_reserved": stats["reserved_bytes.all.peak"],
    "final_reserved": stats["reserved_bytes.all.current"],
}
with open("own_figures.json", "w") as file:
    json.dump(figures, file, indent=2)
