"""usage: vllm_jobs.py CASE [NAME=VALUE]..., with settings for LLM() or SGLang's Engine()"""

import ast
import json
import os
import sys
import time
from pathlib import Path

# A token takes 8 KiB of the cache: 2 layers, keys and values, 8 heads of 128, in 16 bits.
CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_size": 1024,
    "intermediate_size": 4096,
    "num_attention_heads": 8,
    "num_hidden_layers": 2,
    "vocab_size": 32000,
    "max_position_embeddings": 131072,
    "torch_dtype": "bfloat16",
}


def generate_in_sglang(settings):
    import sglang

    engine = sglang.Engine(
        model_path="model", skip_tokenizer_init=True, disable_prefill_cuda_graph=True, **settings
    )
    output = engine.generate(input_ids=[5] * 100, sampling_params={"max_new_tokens": 1000})
    assert output["output_ids"]


def main(case, *words):
    Path("model").mkdir(exist_ok=True)
    if case == "generates_in_4_bits":
        gptq = {
            "quant_method": "gptq",
            "bits": 4,
            "group_size": 128,
            "desc_act": False,
            "sym": True,
        }
        CONFIG["quantization_config"] = gptq
    Path("model/config.json").write_text(json.dumps(CONFIG))
    if case == "config":
        return
    given = {name: ast.literal_eval(value) for name, value in (word.split("=") for word in words)}
    if case == "generates_in_sglang":
        generate_in_sglang(given)
        return
    os.environ.update(VLLM_NO_USAGE_STATS="1", VLLM_HOST_IP="127.0.0.1")
    if case != "generates":
        os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"
    import torch
    from vllm import LLM, SamplingParams

    settings = {"enforce_eager": True, "max_model_len": 4096, "load_format": "dummy"}
    if case == "sleeps":
        graphs = {"mode": 0, "cudagraph_mode": "FULL_DECODE_ONLY"}
        settings.update(enable_sleep_mode=True, enforce_eager=False, compilation_config=graphs)
    llm = LLM("model", skip_tokenizer_init=True, **(settings | given))
    answers = []
    for _ in range(40 if case == "leaks" else 1):
        prompts = [{"prompt_token_ids": [5] * 100}]
        (output,) = llm.generate(prompts, SamplingParams(max_tokens=2), use_tqdm=False)
        assert len(output.outputs[0].token_ids) == 2
        if case == "leaks":
            answers.append(torch.ones(1024, 1024, device="cuda"))  # mark: answer
    if case == "sleeps":
        llm.sleep(level=2)
        time.sleep(2)
        os._exit(0)
    if case == "trains":
        layers = (torch.nn.Linear(4096, 4096, device="cuda") for _ in range(24))
        torch.nn.Sequential(*layers)(torch.ones(8, 4096, device="cuda")).sum().backward()


if __name__ == "__main__":
    main(*sys.argv[1:])
