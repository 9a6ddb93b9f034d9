"""A small diffusion pipeline, whose decoder makes the peak."""

import sys
import tempfile

import torch
from diffusers import AutoencoderKL, DDIMScheduler, StableDiffusionPipeline, UNet2DConditionModel

unet = UNet2DConditionModel(
    block_out_channels=(128, 256),
    down_block_types=("DownBlock2D",) * 2,
    up_block_types=("UpBlock2D",) * 2,
    cross_attention_dim=32,
)
vae = AutoencoderKL(
    block_out_channels=(64,) * 4,
    down_block_types=("DownEncoderBlock2D",) * 4,
    up_block_types=("UpDecoderBlock2D",) * 4,
    sample_size=256,
)
absent = dict.fromkeys(["text_encoder", "tokenizer", "safety_checker", "feature_extractor"])
scheduler = DDIMScheduler(steps_offset=1, clip_sample=False)
pipe = StableDiffusionPipeline(vae=vae, unet=unet, scheduler=scheduler, **absent)
if "saved" in sys.argv:
    folder = tempfile.mkdtemp()
    pipe.save_pretrained(folder)
    pipe = StableDiffusionPipeline.from_pretrained(folder, **absent)
pipe.to("cuda")
prompts = torch.zeros(2, 8, 32, device="cuda")
sizes = {"height": 512, "width": 512, "num_inference_steps": 2}
pipe(prompt_embeds=prompts, guidance_scale=1, output_type="pt", **sizes)
