"""A small language model under Trainer, or with the argument `sft` under TRL's."""

import sys
import tempfile

import torch
from transformers import AutoModelForCausalLM, LlamaConfig, Trainer, TrainingArguments

folder = tempfile.mkdtemp()
width = 3072 if "large" in sys.argv else 512
LlamaConfig(
    dtype="bfloat16" if "large" in sys.argv else "float32",
    vocab_size=8000,
    hidden_size=width,
    intermediate_size=4 * width,
    num_hidden_layers=4,
    num_attention_heads=8,
    use_cache=False,
).save_pretrained(folder)
model = AutoModelForCausalLM.from_pretrained(folder)
if "adapters" in sys.argv:
    import peft

    model = peft.get_peft_model(model, peft.LoraConfig(r=4))
length = 16 if "short" in sys.argv else 256
rows = [{"input_ids": ids, "labels": ids} for ids in torch.randint(8000, (96, length)).tolist()]
settings = {"max_steps": 3, "save_strategy": "no", "report_to": [], "optim": "adamw_torch"}
settings.update(per_device_train_batch_size=8, per_device_eval_batch_size=32)
if "sft" in sys.argv:
    from datasets import Dataset
    from tokenizers import Tokenizer, models
    from transformers import PreTrainedTokenizerFast
    from trl import SFTConfig, SFTTrainer

    words = Tokenizer(models.WordLevel({"end": 0}, "end"))
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=words, eos_token="end", pad_token="end")
    arguments = SFTConfig(folder, **settings)
    data = Dataset.from_list(rows)
    trainer = SFTTrainer(model, arguments, train_dataset=data, processing_class=tokenizer)
else:
    arguments = TrainingArguments(folder, **settings)
    trainer = Trainer(model, arguments, train_dataset=rows, compute_metrics=lambda _: {})
if "evaluates" in sys.argv:
    trainer.evaluate(rows)
else:
    trainer.train()
