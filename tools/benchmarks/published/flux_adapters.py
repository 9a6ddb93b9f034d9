"""PEFT's comparison of methods on FLUX.2 klein 4B. usage: flux_adapters.py METHOD [RANK]"""

import sys

import diffusers
import peft
import torch
import transformers

IMAGES, BATCH, TEXT_TOKENS, IMAGE_TOKENS, TEXT_WIDTH, CHANNELS = 14, 2, 512, 1024, 7680, 128
TARGETS = ["to_q", "to_k", "to_v", "to_out.0", "add_q_proj", "add_k_proj", "add_v_proj"]
TARGETS += ["to_add_out", "to_qkv_mlp_proj", "linear_in", "linear_out"]

method, rank = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 0
with torch.device("meta"):
    judge = transformers.Dinov2Model(transformers.Dinov2Config(image_size=518))
    model = diffusers.Flux2Transformer2DModel(
        num_layers=5,
        num_single_layers=20,
        num_attention_heads=24,
        joint_attention_dim=TEXT_WIDTH,
        guidance_embeds=False,
    ).bfloat16()
    model.enable_gradient_checkpointing()
    settings = {
        "lora": lambda: peft.LoraConfig(r=rank, target_modules=TARGETS),
        "dora": lambda: peft.LoraConfig(r=rank, target_modules=TARGETS, use_dora=True),
        "loha": lambda: peft.LoHaConfig(r=rank, target_modules=TARGETS),
        "ia3": lambda: peft.IA3Config(target_modules=TARGETS, feedforward_modules=TARGETS),
    }
    if method != "full":
        model = peft.get_peft_model(model, settings[method]())
judge.to_empty(device="cuda")
with torch.device("cuda"):
    prompts = torch.zeros(IMAGES, TEXT_TOKENS, TEXT_WIDTH, dtype=torch.bfloat16)
    latents = torch.zeros(IMAGES, IMAGE_TOKENS, CHANNELS, dtype=torch.bfloat16)
    text_ids, image_ids = (torch.zeros(BATCH, n, 4).long() for n in (TEXT_TOKENS, IMAGE_TOKENS))
model.to_empty(device="cuda").train()
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(4):
    images, prompt = latents[:BATCH].clone(), prompts[:BATCH].clone()
    noise = torch.randn_like(images)
    optimizer.zero_grad()
    guess = model(
        hidden_states=(images + noise) / 2,
        timestep=torch.ones(BATCH, device="cuda"),
        encoder_hidden_states=prompt,
        txt_ids=text_ids,
        img_ids=image_ids,
    ).sample
    (guess.float() - (noise - images).float()).square().mean().backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
