"""Makes each change twice: as `simulate` does, and in the script's text by its words.

usage: take_changes.py BUILD PYTHON EVERY [PATTERN]; one row in EVERY is run, by the commit.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent.parent / "scenarios" / "changes"
TOLERANCE = 0.002
IMPORTS = "import bitsandbytes, peft, torch\nfrom transformers import BitsAndBytesConfig\n"


def setting(key, job, words):
    """The words are Python's own arguments, with " and " between them."""
    return key, job, words, "=32)", f"=32)\nsettings.update({words.replace(' and ', ', ')})"


def loading(key, job, words):
    return key, job, words, "from_pretrained(folder)", f"from_pretrained(folder, {words})"


def lightning(key, words):
    return key, "loop.py lightning", words, "devices=1", f"devices=1, {words}"


def optimizer(key, job, name):
    return key, job, f"bitsandbytes.optim.{name}", "torch.optim.AdamW", f"bitsandbytes.optim.{name}"


def pipeline(key, words, job="pipeline.py"):
    return key, job, words, 'pipe.to("cuda")', f'pipe.{words}\npipe.to("cuda")'


def under(context, line):
    return line, f"with {context}:\n            {line}"


LORA = 'peft.LoraConfig(r=16, target_modules="all-linear")'
FOUR_BITS = (
    'quantization_config=BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4", '
    "bnb_4bit_compute_dtype=torch.bfloat16)"
)
AUTOCAST = 'torch.autocast("cuda", torch.bfloat16)'
CHECKPOINT = "= block(hidden)", "= checkpoint(block, hidden, use_reentrant=False)"
# The change, the job, some of its words, and the edit that they ask for.
ROWS = [
    setting("checkpointing", "trainer.py", "gradient_checkpointing=True"),
    setting(
        "batch:2:4", "trainer.py", "per_device_train_batch_size=2 and gradient_accumulation_steps=4"
    ),
    setting(
        "batch:2:4",
        "trainer.py sft",
        "per_device_train_batch_size=2 and gradient_accumulation_steps=4",
    ),
    setting("eval_batch:4", "trainer.py evaluates", "per_device_eval_batch_size=4"),
    setting("eval_accumulation", "trainer.py evaluates", "eval_accumulation_steps=1"),
    setting("mixed_precision", "trainer.py", "bf16=True"),
    setting("fused_optimizer", "trainer.py short", 'optim="adamw_torch_fused"'),
    setting("eight_bit_optimizer", "trainer.py", 'optim="adamw_bnb_8bit"'),
    setting("paged_optimizer", "trainer.py", 'optim="paged_adamw_32bit"'),
    setting("chunked_loss", "trainer.py", "use_liger_kernel=True"),
    setting("shard:2", "trainer.py short", 'fsdp="full_shard auto_wrap"'),
    loading("half_weights", "trainer.py", "dtype=torch.bfloat16"),
    loading("four_bit", "trainer.py adapters short", FOUR_BITS),
    loading(
        "eight_bit",
        "trainer.py adapters short",
        "quantization_config=BitsAndBytesConfig(load_in_8bit=True)",
    ),
    (
        "lora:1",
        "trainer.py",
        LORA,
        "length = ",
        f"model = peft.get_peft_model(model, {LORA})\nlength = ",
    ),
    (
        "lora:0",
        "trainer.py",
        LORA,
        "length = ",
        f"model = peft.get_peft_model(model, {LORA})\nlength = ",
    ),
    (
        "lora:1",
        "trainer.py sft",
        f"peft_config={LORA}",
        "=tokenizer)",
        f"=tokenizer, peft_config={LORA})",
    ),
    ("checkpointing", "loop.py", "Network.blocks", *CHECKPOINT),
    ("batch:8:4", "loop.py", "batch_size=8", "batch_size=32", "batch_size=8"),
    (
        "mixed_precision",
        "loop.py",
        AUTOCAST,
        *under(AUTOCAST, "loss = model(batch.cuda()).square().mean()"),
    ),
    (
        "no_grad",
        "loop.py evaluates",
        "torch.no_grad()",
        *under("torch.no_grad()", "result = model("),
    ),
    (
        "fused_optimizer",
        "loop.py short",
        "fused=True",
        "model.parameters()",
        "model.parameters(), fused=True",
    ),
    optimizer("eight_bit_optimizer", "loop.py", "AdamW8bit"),
    optimizer("paged_optimizer", "loop.py lightning", "PagedAdamW32bit"),
    (
        "allocator",
        "loop.py",
        "expandable_segments:True",
        "import sys",
        "import os, sys\nos.environ['PYTORCH_CUDA_ALLOC_CONF'] = 'expandable_segments:True'",
    ),
    ("checkpointing", "loop.py lightning", "Network.blocks", *CHECKPOINT),
    (
        "batch:8:4",
        "loop.py lightning",
        "accumulate_grad_batches=4",
        "batch_size=32",
        "batch_size=8",
        "devices=1",
        "devices=1, accumulate_grad_batches=4",
    ),
    lightning("mixed_precision", 'precision="bf16-mixed"'),
    (
        "shard:2",
        "loop.py lightning short",
        "FSDPStrategy(auto_wrap_policy={Block})",
        "devices=1",
        "devices=2, strategy=lightning.pytorch.strategies.FSDPStrategy(auto_wrap_policy={Block})",
    ),
    pipeline("decoder_slicing", "vae.enable_slicing()"),
    pipeline("decoder_tiling", "vae.enable_tiling()"),
    pipeline("mixed_precision", "to(torch.bfloat16)"),
    (
        "mixed_precision",
        "pipeline.py saved",
        "torch_dtype=torch.bfloat16",
        "(folder, **",
        "(folder, torch_dtype=torch.bfloat16, **",
    ),
    (
        "offload",
        "pipeline.py",
        "enable_model_cpu_offload()",
        'pipe.to("cuda")',
        "pipe.enable_model_cpu_offload()",
    ),
]


def simulate(key, script, arguments, changes):
    """With no sandbox, which would double the time of the imports."""
    build, python = Path(sys.argv[1]), sys.argv[2]
    with tempfile.TemporaryDirectory() as folder:
        variables = {**os.environ, "TMPDIR": folder, "HF_HUB_OFFLINE": "1"}
        options = ["--card=H100", "--made-up-weights", "--notes=notes", f"--changes={changes}"]
        if key.startswith("shard"):
            options += ["--ranks=2", "--rank=0", "--devices=2"]
            variables.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="2", LOCAL_WORLD_SIZE="2")
            variables.update(MASTER_ADDR="127.0.0.1", MASTER_PORT="0", TORCHELASTIC_RUN_ID="none")
        job = [build / "analyzer", "run", "--", python, Path(script).resolve(), *arguments]
        run = subprocess.run(
            [build / "simgpu", *options, "--", *job],
            cwd=folder,
            env=variables,
            capture_output=True,
            text=True,
        )
        assert run.returncode == 0, f"{key}: {run.stderr.partition('Memory')[0][-1500:]}"
        report = subprocess.check_output(
            [build / "analyzer", "report", "--json", "trace.db"], cwd=folder
        )
        notes = Path(folder, "notes").read_text().splitlines()
    return {**json.loads(report), "words": [line for line in notes if line.startswith("applied ")]}


def check(key, job, words, *edits):
    name, *arguments = job.split()
    text = (SCRIPTS / name).read_text()
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    Path("edited.py").write_text(
        (IMPORTS if re.search("bitsa|BitsA|peft", "".join(edits)) else "") + text
    )
    with ThreadPoolExecutor(2) as pool:
        runs = (SCRIPTS / name, key), ("edited.py", "")
        tried, taken = pool.map(lambda run: simulate(key, run[0], arguments, run[1]), runs)
    assert words in " ".join(tried["words"]), tried["words"]
    for figure in "peak_allocated", "peak_reserved":
        a, b = tried["need"][figure], taken["need"][figure]
        assert abs(a - b) <= TOLERANCE * b, f"{key} in {job}: {figure} is {a}, and {b} by its words"
    print(
        f"{key} in {job}: {tried['need']['peak_allocated']}, and {taken['need']['peak_allocated']}",
        flush=True,
    )


def main():
    files = {
        path.stem
        for path in (SCRIPTS.parents[2] / "simulator/python/_simgpu/changes").glob("[a-z]*.py")
    }
    files = {name for name in files if not name.startswith("server_")}
    assert files - {"hooks", "job", "least_case"} == {row[0].partition(":")[0] for row in ROWS}
    every = int(sys.argv[3])
    rows = [row for row in ROWS if re.search("".join(sys.argv[4:]), f"{row[0]} {row[1]}")]
    commits = subprocess.run(
        ["git", "-C", SCRIPTS, "rev-parse", "HEAD"], capture_output=True, text=True
    )
    for row in rows[int(commits.stdout or "0", 16) % min(every, len(rows)) :: every]:
        check(*row)


main()
