"""The Transformers manual's BERT-large. usage: bert.py BATCH [checkpointing] [adafactor]"""

import functools
import sys

import torch
import transformers

batch = int(sys.argv[1])
config = transformers.BertConfig(
    hidden_size=1024, num_hidden_layers=24, num_attention_heads=16, intermediate_size=4096
)
with torch.device("cuda"):
    model = transformers.AutoModelForSequenceClassification.from_config(
        config, attn_implementation="eager"
    )
# As before PyTorch 2.0.
model.zero_grad = functools.partial(model.zero_grad, set_to_none=False)
settings = transformers.TrainingArguments(
    "out",
    max_steps=4,
    per_device_train_batch_size=batch,
    gradient_accumulation_steps=4 // batch,
    gradient_checkpointing="checkpointing" in sys.argv,
    optim="adafactor" if "adafactor" in sys.argv else "adamw_torch_fused",
    save_strategy="no",
)
samples = [{"input_ids": torch.full((512,), 100), "labels": 0}] * 16
transformers.Trainer(model, settings, train_dataset=samples).train()
