"""Libraries whose control flow depends on values. usage: simulated_libraries.py CASE"""

import sys

import torch
import transformers

import calm_exit  # noqa: F401

SMALL = dict(vocab_size=512, hidden_size=64, intermediate_size=128, num_hidden_layers=2)
SMALL |= dict(num_attention_heads=4, num_key_value_heads=2)


def fine_tuning():
    import datasets
    import peft
    import tokenizers
    import trl

    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"end": 0}, "end"))
    samples = datasets.Dataset.from_dict({"input_ids": [[1] * (20 + i) for i in range(64)]})
    settings = dict(push_to_hub=True, hub_model_id="a/b", eval_strategy="steps", eval_steps=2)
    trl.SFTTrainer(
        transformers.LlamaForCausalLM(transformers.LlamaConfig(**SMALL)),
        trl.SFTConfig("out", save_steps=2, **settings),
        train_dataset=samples,
        eval_dataset=samples.select(range(8)),
        processing_class=transformers.PreTrainedTokenizerFast(
            tokenizer_object=words, eos_token="end"
        ),
        peft_config=peft.LoraConfig(task_type="CAUSAL_LM"),
    ).train()


def hub_out_of_reach():
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=1, n_embd=48)).cuda()
    model.set_use_kernels(True)
    model(torch.ones(2, 8, dtype=torch.long, device="cuda"))


def others():
    import diffusers
    import timm

    ids = torch.ones(2, 8, dtype=torch.long, device="cuda")
    with torch.device("cuda"):
        config = transformers.MixtralConfig(
            **SMALL | dict(hidden_size=512), experts_implementation="eager"
        )
        mixture = transformers.MixtralForCausalLM(config)
    print(mixture.generate(ids, max_new_tokens=4, do_sample=True).shape[1], "tokens")
    mixture(ids, labels=ids).loss.backward()
    if all(each.grad is not None for each in mixture.parameters()):
        print("every expert has a gradient")

    network = timm.create_model("resnet18").cuda()
    optimizer, scaler = torch.optim.SGD(network.parameters(), momentum=0.9), torch.amp.GradScaler()
    with torch.autocast("cuda"):
        scaler.scale(network(torch.zeros(2, 3, 64, 64).cuda()).mean()).backward()
    scaler.step(optimizer)
    assert optimizer.state

    unet = diffusers.UNet2DModel(sample_size=32, block_out_channels=[32] * 4)
    pipeline = diffusers.DDIMPipeline(unet, diffusers.DDIMScheduler()).to("cuda")
    pipeline.set_progress_bar_config(disable=True)
    print(len(pipeline(2, num_inference_steps=2).images), "images")


globals()[sys.argv[1]]()
