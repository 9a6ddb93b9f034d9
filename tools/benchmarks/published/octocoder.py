"""OctoCoder, of 15.5 billion parameters, answers a short question in 60 tokens."""

import torch
import transformers

config = transformers.GPTBigCodeConfig(
    vocab_size=49152, n_positions=8192, n_embd=6144, n_layer=40, n_head=48
)
config.bos_token_id = config.eos_token_id = 0
with torch.device("meta"):
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
model.transformer.to_empty(device="cuda")
model.tie_weights()
model.eval().generate(torch.ones(1, 22, dtype=torch.long, device="cuda"), max_new_tokens=60)
