"""Jobs in which a setting is on, and does not have its effect."""

import sys
import tempfile

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

model = GPT2LMHeadModel(GPT2Config(vocab_size=256, n_embd=256, n_head=4, use_cache=False)).cuda()
rows = torch.randint(256, (256, 512))


def batch_size():
    with tempfile.TemporaryDirectory() as folder:
        settings = TrainingArguments(folder, per_device_train_batch_size=2, max_steps=3)
        data = [{"input_ids": row, "labels": row} for row in rows]
        trainer = Trainer(model, settings, train_dataset=data)
        trainer._train_batch_size = 32
        trainer.train()


def checkpointing():
    model.gradient_checkpointing_enable()
    model.transformer.eval()
    optimizer = torch.optim.SGD(model.parameters())
    for batch in rows.cuda().split(16):
        model(batch, labels=batch).loss.backward()
        optimizer.step()


globals()[sys.argv[1]]()
