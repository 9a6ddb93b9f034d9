"""Writes a model's config.json into a folder. usage: server_models.py NAME FOLDER

The shapes are those of the models' cards. It needs Transformers.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

Config = dict[str, Any]


def decoder(family: str, shape: tuple[int, ...], **more: Any) -> Config:
    names = "num_hidden_layers hidden_size intermediate_size num_attention_heads"
    names += " num_key_value_heads vocab_size"
    return {
        "architectures": [f"{family}ForCausalLM"],
        "model_type": family.lower().replace("moe", "_moe"),
        "max_position_embeddings": 32768,
        "torch_dtype": "bfloat16",
        **dict(zip(names.split(), shape)),
        **more,
    }


def gemma_3(shape: tuple[int, ...], head_dim: int) -> Config:
    text = decoder("Gemma3", shape, head_dim=head_dim, sliding_window=1024)
    text.update(model_type="gemma3_text", max_position_embeddings=131072)
    vision = {"hidden_size": 1152, "intermediate_size": 4304, "num_attention_heads": 16}
    vision.update(num_hidden_layers=27, image_size=896, patch_size=14, vision_use_head=False)
    return {
        "architectures": ["Gemma3ForConditionalGeneration"],
        "model_type": "gemma3",
        "torch_dtype": "bfloat16",
        "text_config": text,
        "vision_config": vision,
    }


def compressed(weights: Config, activations: Config | None, layout: str) -> Config:
    group = {"targets": ["Linear"], "weights": weights, "input_activations": activations}
    return {
        "quant_method": "compressed-tensors",
        "format": layout,
        "ignore": ["lm_head"],
        "config_groups": {"group_0": group},
    }


INT8 = {"num_bits": 8, "type": "int", "symmetric": True}
W8A8 = compressed(
    {**INT8, "strategy": "channel"}, {**INT8, "strategy": "token", "dynamic": True}, "int-quantized"
)
GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 128, "desc_act": True, "sym": True}
LLAMA_8B = decoder("Llama", (32, 4096, 14336, 32, 8, 128256), max_position_embeddings=131072)
QWEN_7B = decoder("Qwen2", (28, 3584, 18944, 28, 4, 152064))
GRANITE = {"tie_word_embeddings": True, "max_position_embeddings": 131072, "logits_scaling": 16.0}
GRANITE.update(embedding_multiplier=12.0, residual_multiplier=0.22, attention_multiplier=2**-7)
GEMMA = {"head_dim": 256, "max_position_embeddings": 8192}
MODELS = {
    "CodeLlama 7B": decoder("Llama", (32, 4096, 11008, 32, 32, 32016)),
    "Gemma 7B": decoder("Gemma", (28, 3072, 24576, 16, 16, 256000), **GEMMA),
    "Gemma 2 9B": decoder("Gemma2", (42, 3584, 14336, 16, 8, 256000), **GEMMA),
    "Gemma 2 27B": decoder("Gemma2", (46, 4608, 36864, 32, 16, 256000), **GEMMA)
    | {"head_dim": 128},
    "Gemma 3 4B": gemma_3((34, 2560, 10240, 8, 4, 262208), 256),
    "Gemma 3 27B": gemma_3((62, 5376, 21504, 32, 16, 262208), 128),
    "gpt-oss 20B": decoder(
        "GptOss",
        (24, 2880, 2880, 64, 8, 201088),
        model_type="gpt_oss",
        max_position_embeddings=131072,
        num_local_experts=32,
        num_experts_per_tok=4,
        quantization_config={"quant_method": "mxfp4"},
    ),
    "Granite 3.1 2B": decoder("Granite", (40, 2048, 8192, 32, 8, 49155), **GRANITE),
    "Granite 3.1 8B": decoder("Granite", (40, 4096, 12800, 32, 8, 49155), **GRANITE),
    "Llama 3.1 8B": LLAMA_8B,
    "Llama 3.1 8B w4a16": LLAMA_8B | {"quantization_config": GPTQ, "torch_dtype": "float16"},
    "Qwen1.5 MoE A2.7B": decoder(
        "Qwen2Moe",
        (24, 2048, 5632, 16, 16, 151936),
        num_experts=60,
        num_experts_per_tok=4,
        moe_intermediate_size=1408,
        shared_expert_intermediate_size=5632,
    ),
    "Qwen2.5 7B": QWEN_7B,
    "Qwen2.5 7B w8a8": QWEN_7B | {"quantization_config": W8A8},
    "Qwen3 8B": decoder("Qwen3", (36, 4096, 12288, 32, 8, 151936), head_dim=128),
    "Qwen3 30B A3B": decoder(
        "Qwen3Moe",
        (48, 2048, 6144, 32, 4, 151936),
        head_dim=128,
        num_experts=128,
        num_experts_per_tok=8,
        moe_intermediate_size=768,
        norm_topk_prob=True,
    ),
}


def write_gemma_processor(folder: str) -> None:
    """vLLM profiles with images, which pass through a processor and its special tokens."""
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import Gemma3ImageProcessor, Gemma3Processor, PreTrainedTokenizerFast

    images = {"boi_token": "<start_of_image>", "eoi_token": "<end_of_image>"}
    images["image_token"] = "<image_soft_token>"
    words = ["<unk>", "<eos>", "<bos>", *("\n" * count for count in range(1, 5)), *images.values()]
    inner = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "<unk>"))
    inner.pre_tokenizer = pre_tokenizers.Split(" ", "removed")
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=inner, eos_token="<eos>", bos_token="<bos>", extra_special_tokens=images
    )
    size = {"height": 896, "width": 896}
    Gemma3Processor(Gemma3ImageProcessor(size=size), tokenizer).save_pretrained(folder)


if __name__ == "__main__":
    name, folder = sys.argv[1:]
    Path(folder, "config.json").write_text(json.dumps(MODELS[name]))
    if "vision_config" in MODELS[name]:
        write_gemma_processor(folder)
