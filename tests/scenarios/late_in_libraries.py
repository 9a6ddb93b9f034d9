"""Long jobs under libraries, whose peak comes late. usage: late_in_libraries.py CASE [late]"""

import sys

import torch

import calm_exit  # noqa: F401

SMALL = dict(vocab_size=512, hidden_size=64, intermediate_size=128, num_hidden_layers=1)
SMALL |= dict(num_attention_heads=4, num_key_value_heads=2)


def spike():
    torch.empty(20 << 30 if "late" in sys.argv else 1, dtype=torch.uint8, device="cuda")


def llama():
    import transformers

    return transformers.LlamaForCausalLM(transformers.LlamaConfig(**SMALL)).cuda()


def trainer():
    import transformers

    class Watcher(transformers.TrainerCallback):
        def on_evaluate(self, args, state, control, **_):
            print("evaluated at", state.global_step)
            spike()

        def on_save(self, args, state, control, **_):
            print("saved at", state.global_step)

    sample = {"input_ids": torch.arange(8), "labels": torch.arange(8)}
    settings = dict(
        eval_strategy="steps", eval_steps=30_000, save_steps=45_000, logging_steps=10**9
    )
    settings |= dict(max_steps=100_000, gradient_accumulation_steps=2, disable_tqdm=True)
    arguments = transformers.TrainingArguments("out", **settings)
    data = dict(train_dataset=[sample] * 20_000, eval_dataset=[sample] * 4000)
    print(
        "ended at",
        transformers.Trainer(llama(), arguments, callbacks=[Watcher()], **data).train()[0],
    )


def lightning():
    import lightning

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(64, 64)

        def training_step(self, batch):
            return self.layer(batch).mean()

        def validation_step(self, batch):
            self.layer(batch)

        def on_validation_end(self):
            print("evaluated at", self.global_step)
            spike()

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters())

    data = [torch.utils.data.DataLoader([torch.zeros(64)] * count) for count in (20_000, 4000)]
    settings = dict(max_epochs=30, val_check_interval=15_000, num_sanity_val_steps=0)
    trainer = lightning.Trainer(enable_progress_bar=False, logger=False, **settings)
    trainer.fit(Model(), *data)
    print("ended at", trainer.global_step)


def trainer_finds_its_batch():
    import transformers

    sample = {"input_ids": torch.arange(256), "labels": torch.arange(256)}
    settings = dict(auto_find_batch_size=True, per_device_train_batch_size=1024, max_steps=3)
    arguments = transformers.TrainingArguments("out", disable_tqdm=True, **settings)
    trainer = transformers.Trainer(llama(), arguments, train_dataset=[sample] * 4096)
    trainer.train()
    print("found", trainer._train_batch_size)


def lightning_finds_its_batch():
    import lightning

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(64, 64)
            self.batch_size = 1

        def train_dataloader(self):
            return torch.utils.data.DataLoader([torch.zeros(64)] * 512, self.batch_size)

        def training_step(self, batch):
            return self.layer(batch[:, None].repeat(1, 32_768, 1)).mean()

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters())

    model = Model()
    trainer = lightning.Trainer(enable_progress_bar=False, logger=False, max_epochs=1)
    lightning.pytorch.tuner.Tuner(trainer).scale_batch_size(model)
    trainer.fit(model)
    print("found", model.batch_size)


def diffusion():
    import diffusers

    blocks = dict(down_block_types=["DownBlock2D"], up_block_types=["UpBlock2D"])
    unet = diffusers.UNet2DModel(sample_size=8, block_out_channels=[32], **blocks)
    pipeline = diffusers.DDIMPipeline(unet, diffusers.DDIMScheduler()).to("cuda")
    pipeline(2, num_inference_steps=1000)
    spike()


def generation():
    ids = torch.ones(4, 8, dtype=torch.long, device="cuda")
    print(llama().generate(ids, max_new_tokens=300).shape[1], "tokens")


globals()[sys.argv[1]]()
