"""Jobs on Transformers, PEFT, Accelerate, Lightning and TorchMetrics. A docstring that names a
public report marks a faulty one; the rest are healthy."""

import copy
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import nn

import calm_exit  # noqa: F401
from building_blocks import convolutions, images, mlp, update


def language_model(kind="GPT2", **settings):
    import transformers

    sizes = {"hidden_size": 256, "num_hidden_layers": 3, "num_attention_heads": 4}
    config = getattr(transformers, f"{kind}Config")(**{**sizes, "vocab_size": 8000, **settings})
    make = (
        transformers.AutoModelForMaskedLM if kind == "Bert" else transformers.AutoModelForCausalLM
    )
    return make.from_config(config).cuda()


def tokens(count=4, length=None):
    return torch.ones(count, length or random.randint(16, 200), dtype=torch.long, device="cuda")


def run_trainer(model, metrics=None, **settings):
    from transformers import Trainer, TrainingArguments

    def collate(rows):
        ids = tokens(len(rows)).cpu()
        return {"input_ids": ids, "labels": ids.clone()}

    quiet = {"save_strategy": "no", "report_to": [], "disable_tqdm": True, "max_steps": 30}
    rows = [{"input_ids": [1]}] * 400
    arguments = TrainingArguments("out", **{**quiet, **settings})
    Trainer(model, arguments, collate, rows, rows[:48], compute_metrics=metrics).train()


def run_lightning(validate, epochs=3, end_epoch=None, batches=8, **settings):
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.network = convolutions(16, 2).cpu()
            self.kept = []

        def training_step(self, batch):
            loss = self.network(batch).square().mean()
            self.log("loss", loss, on_epoch=True)
            return loss

        def validation_step(self, batch):
            validate(self, batch)

        def on_validation_epoch_end(self):
            if end_epoch:
                end_epoch(self)

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters())

    def loader(count):
        return torch.utils.data.DataLoader(torch.zeros(3, 96, 96).expand(8 * count, -1, -1, -1), 8)

    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = lightning.Trainer(max_epochs=epochs, accelerator="gpu", **quiet, **settings)
    trainer.fit(Module(), loader(20), loader(batches))


def auroc_with_graphs():
    """Lightning-AI/torchmetrics 1461"""
    from torchmetrics.classification import BinaryAUROC

    network, metric = mlp(512, 3, 1), BinaryAUROC(validate_args=False).cuda()
    for _ in range(40):
        scores = network(torch.randn(2048, 512, device="cuda"))  # mark: auroc
        scores = scores.flatten().sigmoid()
        metric.preds.append(scores)


def average_precision_states():
    """Lightning-AI/torchmetrics 3294"""
    from torchmetrics import AveragePrecision

    metric = AveragePrecision(task="multilabel", num_labels=16, validate_args=False).cuda()
    scores = torch.rand(2056, 16, device="cuda")
    labels = torch.randint(2, (2056, 16), device="cuda")
    for _ in range(300):
        metric.update(scores, labels)  # mark: precision


def retrieval_states_never_reset():
    """Lightning-AI/torchmetrics 2481"""
    from torchmetrics import CatMetric

    metric = CatMetric(nan_strategy="disable").cuda()

    def validate(module, batch):
        features = module.network[:2](batch).flatten(1)
        metric.update(features.flatten() * 2)  # mark: retrieval

    run_lightning(validate, epochs=4)


def images_kept_through_validation():
    """Lightning-AI/pytorch-lightning 5733"""

    def validate(module, batch):
        module.kept.append(module.network[:2](batch))  # mark: validation_images

    run_lightning(validate, end_epoch=lambda module: module.kept.clear(), batches=400)


def one_sample_of_another_shape():
    """huggingface/transformers 10113"""
    model = language_model()
    optimizer = torch.optim.AdamW(model.parameters())
    for step in range(90):
        ids = tokens(64 if step == 75 else 8, 256)
        update(optimizer, model(ids, labels=ids).loss)  # mark: other_shape


def accuracy_over_a_vocabulary():
    """Lightning-AI/torchmetrics 1738"""
    from torchmetrics import Accuracy

    settings = {"num_classes": 30522, "multidim_average": "samplewise", "validate_args": False}
    metric = Accuracy(task="multiclass", **settings).cuda()
    predicted = torch.randn(8, 512, 30522, device="cuda").argmax(-1)
    for _ in range(5):
        metric.update(predicted, tokens(8, 512))  # mark: accuracy


def metric_for_each_evaluation():
    """Lightning-AI/torchmetrics 1949"""
    import gc

    from torchmetrics.classification import BinaryAveragePrecision

    gc.disable()
    for _ in range(30):
        scores = torch.rand(1 << 20, device="cuda")
        labels = torch.ones(1 << 20, device="cuda", dtype=torch.long)  # mark: each_evaluation
        metric = BinaryAveragePrecision(validate_args=False).cuda()
        metric.update(scores, labels)  # mark: each_evaluation


def predictions_returned_for_logging():
    """Shreeyak/pytorch-lightning-segmentation-template 43"""

    def validate(module, batch):
        prediction = module.network[:2](batch)  # mark: returned
        module.kept.append({"image": batch, "prediction": prediction})

    run_lightning(validate, epochs=3, batches=4, num_sanity_val_steps=0)


def trainer_resumed_with_a_copy():
    """huggingface/transformers 17131"""
    model = language_model(hidden_size=1024, num_hidden_layers=4)
    torch.save(model.state_dict(), "weights.pt")
    weights = torch.load("weights.pt")  # mark: trainer_copy
    model.load_state_dict(weights)
    run_trainer(model, per_device_train_batch_size=2)


def prediction_over_a_test_set():
    """alexa/massive 16"""
    from transformers import Trainer, TrainingArguments

    def collate(rows):
        return {"input_ids": tokens(len(rows), 128).cpu()}

    arguments = TrainingArguments("out", per_device_eval_batch_size=1, disable_tqdm=True)
    trainer = Trainer(language_model("Bert"), arguments, collate)
    trainer.predict([{"input_ids": [1]}] * 2000)  # mark: test_set


def trainer_with_evaluation():
    run_trainer(language_model(), eval_strategy="steps", eval_steps=10)


def trainer_with_metrics():
    run_trainer(language_model(), lambda _: {"x": 0}, eval_strategy="steps", eval_steps=10)


def trainer_with_checkpointing():
    model = language_model("Llama", intermediate_size=512)
    run_trainer(model, gradient_checkpointing=True, bf16=True, gradient_accumulation_steps=4)


def trainer_with_adapters():
    from peft import LoraConfig, get_peft_model

    model = language_model("Llama", intermediate_size=512)
    run_trainer(get_peft_model(model, LoraConfig(task_type="CAUSAL_LM")), logging_steps=5)


def trainer_that_saves():
    run_trainer(language_model("Bert"), save_strategy="steps", save_steps=10, optim="adafactor")


def accelerate_with_schedule():
    from accelerate import Accelerator

    accelerator = Accelerator(mixed_precision="bf16", gradient_accumulation_steps=2)
    model = language_model()
    model, optimizer = accelerator.prepare(model, torch.optim.AdamW(model.parameters()))
    for _ in range(60):
        with accelerator.accumulate(model):
            ids = tokens()
            accelerator.backward(model(ids, labels=ids).loss)
            accelerator.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()


@torch.no_grad()
def decode(model, count):
    ids, past = tokens(2), None
    for _ in range(count):
        output = model(ids, past_key_values=past, use_cache=True)
        ids, past = output.logits[:, -1:].argmax(-1), output.past_key_values


def requests_one_by_one():
    model = language_model("Llama", intermediate_size=512).eval()
    for _ in range(15):
        decode(model, random.randint(5, 30))


def requests_in_threads():
    model = language_model().eval()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: decode(model, 6), range(60)))


def embeddings_sent_to_the_host():
    model = language_model("Bert").eval()
    with torch.inference_mode():
        vectors = [model.bert(tokens(16)).last_hidden_state[:, 0].cpu() for _ in range(80)]
    torch.cat(vectors)


def distillation_with_an_average():
    teacher, student = language_model().eval(), language_model()
    average = torch.optim.swa_utils.AveragedModel(student)
    optimizer = torch.optim.AdamW(student.parameters())
    for _ in range(30):
        ids = tokens()
        with torch.no_grad():
            target = teacher(ids).logits
        update(optimizer, nn.functional.mse_loss(student(ids).logits, target))
        average.update_parameters(student)


def best_weights_of_a_sweep():
    best = None
    for rate in 1e-3, 3e-4, 1e-4, 3e-5:
        model = language_model()
        optimizer = torch.optim.AdamW(model.parameters(), rate)
        for _ in range(10):
            ids = tokens()
            update(optimizer, model(ids, labels=ids).loss)
        best = copy.deepcopy(model.state_dict())
    model.load_state_dict(best)


def lightning_in_mixed_precision():
    def validate(module, batch):
        module.log("validation", module.network(batch).mean())

    run_lightning(validate, precision="bf16-mixed", accumulate_grad_batches=2, gradient_clip_val=1)


def lightning_with_outputs_of_an_epoch():
    def validate(module, batch):
        module.kept.append(module.network[:2](batch))

    run_lightning(validate, epochs=4, end_epoch=lambda module: module.kept.clear())


def lightning_with_weight_averaging():
    from lightning.pytorch.callbacks import StochasticWeightAveraging

    callback = StochasticWeightAveraging(1e-3, swa_epoch_start=2)
    run_lightning(lambda module, batch: module.network(batch), epochs=5, callbacks=[callback])


def metric_reset_each_epoch():
    from torchmetrics import CatMetric

    network, metric = convolutions(16, 2), CatMetric(nan_strategy="disable").cuda()
    optimizer = torch.optim.SGD(network.parameters(), lr=0.1, momentum=0.9)
    for _ in range(3):
        metric.reset()
        for _ in range(25):
            scores = network(images(8, 64))
            update(optimizer, scores.mean())
            metric.update(scores.detach())


random.seed(1)
globals()[sys.argv[1]]()
