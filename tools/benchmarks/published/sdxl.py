"""Stable Diffusion XL makes four images. usage: sdxl.py float16|float32"""

import sys

import diffusers
import torch
import transformers

dtype = getattr(torch, sys.argv[1])


def text_encoder(width: int, layers: int) -> transformers.CLIPTextConfig:
    return transformers.CLIPTextConfig(
        hidden_size=width,
        intermediate_size=4 * width,
        projection_dim=width,
        num_hidden_layers=layers,
        num_attention_heads=width // 64,
    )


with torch.device("meta"):
    parts = {
        "text_encoder": transformers.CLIPTextModel(text_encoder(768, 12)),
        "text_encoder_2": transformers.CLIPTextModelWithProjection(text_encoder(1280, 32)),
        "vae": diffusers.AutoencoderKL(
            down_block_types=["DownEncoderBlock2D"] * 4,
            up_block_types=["UpDecoderBlock2D"] * 4,
            block_out_channels=[128, 256, 512, 512],
            layers_per_block=2,
            sample_size=1024,
        ),
        "unet": diffusers.UNet2DConditionModel(
            sample_size=128,
            down_block_types=["DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"],
            up_block_types=["CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"],
            block_out_channels=[320, 640, 1280],
            transformer_layers_per_block=[1, 2, 10],
            attention_head_dim=[5, 10, 20],
            cross_attention_dim=2048,
            use_linear_projection=True,
            addition_embed_type="text_time",
            addition_time_embed_dim=256,
            projection_class_embeddings_input_dim=2816,
        ),
    }
for part in parts.values():
    part.to(dtype).to_empty(device="cuda")
if dtype == torch.float32:
    parts["unet"].set_default_attn_processor()
pipeline = diffusers.StableDiffusionXLPipeline(
    **parts, tokenizer=None, tokenizer_2=None, scheduler=diffusers.EulerDiscreteScheduler()
)
pipeline(
    prompt_embeds=torch.zeros(1, 77, 2048, dtype=dtype, device="cuda"),
    pooled_prompt_embeds=torch.zeros(1, 1280, dtype=dtype, device="cuda"),
    num_images_per_prompt=4,
    num_inference_steps=2,
)
