"""Libraries' models, each with a batch whose first forward pass does not fit in 3 GiB.

usage: first_pass.py [train|infer NAME [PARTS]]
With no name it lists them. With PARTS, the batch is divided and two parts' gradients are added up.
Inference has a batch ten times as large.
"""

import importlib
import sys

import torch

import calm_exit  # noqa: F401

LLAMA = {
    **{"hidden_size": 512, "intermediate_size": 2048, "num_hidden_layers": 12},
    **{"num_attention_heads": 8, "num_key_value_heads": 8, "pad_token_id": 0},
}
BART = {
    **{"d_model": 512, "encoder_layers": 6, "decoder_layers": 6},
    **{"encoder_ffn_dim": 2048, "decoder_ffn_dim": 2048},
}
VAE = {
    "down_block_types": ["DownEncoderBlock2D"] * 3,
    "up_block_types": ["UpDecoderBlock2D"] * 3,
    "block_out_channels": [64, 128, 256],
}
PARTS = int(sys.argv[3]) if sys.argv[3:] else 1
SCALE = 10 if "infer" in sys.argv else 1


def made_by(path, *arguments, **settings):
    module, _, name = path.rpartition(".")
    return lambda: getattr(importlib.import_module(module), name)(*arguments, **settings)


def timm(name):
    return made_by("timm.create_model", name)


def vision(name, **settings):
    return made_by(f"torchvision.models.{name}", **settings)


def hugging_face(name, **settings):
    def make():
        kind = getattr(importlib.import_module("transformers"), name)
        return kind(kind.config_class(**settings))

    return make


def with_lora(make):
    def adapt():
        import peft

        return peft.get_peft_model(make(), peft.LoraConfig(task_type="SEQ_CLS"))

    return adapt


def integers(batch, *shape):
    return torch.ones(batch * SCALE // PARTS, *shape, dtype=torch.long, device="cuda")


def reals(batch, *shape):
    return torch.randn(batch * SCALE // PARTS, *shape, device="cuda")


def images(batch, side=224):
    return reals(batch, 3, side, side)


def on_text(batch, length, *labels):
    return lambda model: model(integers(batch, length), labels=integers(batch, *labels)).loss


def on_images(batch, *shape):
    return lambda model: torch.nn.functional.cross_entropy(
        model(reals(batch, *shape or (3, 224, 224))), integers(batch)
    )


def by_pixel(batch, side, output, *more):
    return lambda model: model(images(batch, side), *more)[output].square().mean()


CASES = {
    "bert": (hugging_face("BertForSequenceClassification"), on_text(32, 384)),
    "bert_masked": (hugging_face("BertForMaskedLM"), on_text(32, 256, 256)),
    "roberta_answers": (
        hugging_face("RobertaForQuestionAnswering"),
        lambda model: model(integers(24, 384)).start_logits.sum(),
    ),
    "llama_classes": (hugging_face("LlamaForSequenceClassification", **LLAMA), on_text(16, 1024)),
    "llama": (hugging_face("LlamaForCausalLM", **LLAMA), on_text(12, 1024, 1024)),
    "gpt2": (hugging_face("GPT2LMHeadModel"), on_text(8, 1024, 1024)),
    "bart": (hugging_face("BartForConditionalGeneration", **BART), on_text(48, 512, 512)),
    "t5": (
        hugging_face("T5ForConditionalGeneration", decoder_start_token_id=0),
        on_text(32, 512, 512),
    ),
    "vit": (timm("vit_base_patch16_224"), on_images(64)),
    "transformers_vit": (hugging_face("ViTForImageClassification"), by_pixel(64, 224, "logits")),
    "swin": (timm("swin_tiny_patch4_window7_224"), on_images(96)),
    "convnext": (timm("convnext_tiny"), on_images(96)),
    "resnet50": (vision("resnet50"), on_images(128)),
    "vgg": (vision("vgg16"), on_images(96)),
    "efficientnet": (vision("efficientnet_b0"), on_images(96)),
    "densenet": (vision("densenet121"), on_images(64)),
    "wav2vec2": (
        hugging_face("Wav2Vec2ForSequenceClassification", apply_spec_augment=False, layerdrop=0.0),
        lambda model: model(reals(8, 160000), labels=integers(8)).loss,
    ),
    "whisper": (
        hugging_face("WhisperForConditionalGeneration"),
        lambda model: model(reals(32, 80, 3000), labels=integers(32, 64)).loss,
    ),
    "clip": (
        hugging_face("CLIPModel"),
        lambda model: model(integers(128, 77), images(128), return_loss=True).loss,
    ),
    "unet": (
        made_by("diffusers.UNet2DModel", block_out_channels=(128, 128, 256, 256)),
        by_pixel(32, 64, "sample", 5),
    ),
    # The estimate for training was not corrected on those that follow.
    "distilbert": (hugging_face("DistilBertForSequenceClassification"), on_text(64, 384)),
    "electra": (hugging_face("ElectraForSequenceClassification"), on_text(64, 512)),
    "roberta_lora": (with_lora(hugging_face("RobertaForSequenceClassification")), on_text(64, 384)),
    "opt": (hugging_face("OPTForCausalLM", num_hidden_layers=8), on_text(8, 1024, 1024)),
    "qwen3": (hugging_face("Qwen3ForCausalLM", **LLAMA, vocab_size=32768), on_text(16, 512, 512)),
    "marian": (hugging_face("MarianMTModel", **BART), on_text(128, 256, 64)),
    "mobilenet": (vision("mobilenet_v2"), on_images(128)),
    "regnet": (vision("regnet_y_3_2gf"), on_images(64)),
    "resnet18": (vision("resnet18"), on_images(384)),
    "resnext": (timm("resnext50_32x4d"), on_images(64)),
    "deeplab": (
        vision("segmentation.deeplabv3_resnet50", weights_backbone=None),
        by_pixel(16, 384, "out"),
    ),
    "r3d": (vision("video.r3d_18"), on_images(32, 3, 16, 112, 112)),
    "mixer": (timm("mixer_b16_224"), on_images(64)),
    "segformer": (hugging_face("SegformerForSemanticSegmentation"), by_pixel(32, 512, "logits")),
    "dit": (
        made_by("diffusers.DiTTransformer2DModel", 6, 64, num_layers=12),
        lambda model: model(reals(128, 4, 32, 32), integers(128), integers(128))[0].square().mean(),
    ),
    "vae": (made_by("diffusers.AutoencoderKL", **VAE), by_pixel(16, 256, "sample")),
    "googlenet": (vision("googlenet", aux_logits=False, init_weights=False), on_images(192)),
    "shufflenet": (vision("shufflenet_v2_x1_0"), on_images(384)),
    "squeezenet": (vision("squeezenet1_1"), on_images(384)),
    "xception": (timm("legacy_xception"), on_images(48, 3, 299, 299)),
    "maxvit": (timm("maxvit_tiny_rw_224"), on_images(32)),
    "hrnet": (timm("hrnet_w18_small_v2"), on_images(128)),
    "mobilevit": (timm("mobilevit_s"), on_images(64, 3, 256, 256)),
    "fcn": (vision("segmentation.fcn_resnet50", weights_backbone=None), by_pixel(16, 320, "out")),
    "pegasus": (hugging_face("PegasusForConditionalGeneration", **BART), on_text(32, 1024, 128)),
    "albert": (
        hugging_face("AlbertForSequenceClassification", hidden_size=768, intermediate_size=3072),
        on_text(32, 256),
    ),
}


def train(make, loss_of):
    model = make().cuda().train()
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(3):
        for _ in range(min(PARTS, 2)):
            loss_of(model).backward()
        optimizer.step()
        optimizer.zero_grad()


@torch.no_grad()
def infer(make, loss_of):
    model = make().cuda().eval()
    for _ in range(2):
        loss_of(model)


if sys.argv[1:]:
    {"train": train, "infer": infer}[sys.argv[1]](*CASES[sys.argv[2]])
else:
    print(*CASES, sep="\n")
