"""vLLM's cache under simulate, against logs of vLLM 0.19 on H100s. usage: servers.py [PATTERN]

The figures in published/servers.csv are from llm-d-incubation/llm-d-planner, at commit d3121e0.
"""

from __future__ import annotations

import csv
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import ANALYZER, HERE, python_of

SETTINGS = "--max-model-len=8192 --gpu-memory-utilization=0.95 --no-enable-prefix-caching"
SIZES = {
    "num_hidden_layers": "layers",
    "hidden_size": "hidden",
    "intermediate_size": "intermediate",
    "num_attention_heads": "heads",
    "num_key_value_heads": "kv_heads",
    "vocab_size": "words",
}


def compare(name: str, row: dict[str, str]) -> None:
    config: dict[str, object] = {key: int(row[column]) for key, column in SIZES.items()}
    config.update(
        architectures=[f"{row['architecture']}ForCausalLM"],
        model_type=row["architecture"].lower(),
        max_position_embeddings=32768,
        torch_dtype="bfloat16",
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(config))
        vllm = str(Path(python_of("vllm-0.19")).with_name("vllm"))
        job = [vllm, "serve", folder, "--skip-tokenizer-init", *SETTINGS.split()]
        job.append(f"--tensor-parallel-size={row['cards']}")
        start = time.monotonic()
        command = [ANALYZER, "simulate", "--json", "--no-changes", "--card=H100", "--", *job]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode < 2, run.stdout[:500] + run.stderr[-5000:]
    answer = json.loads(run.stdout)
    tokens, real = answer["serving"]["kv_cache_tokens"], int(row["cache_tokens"])
    print(f"{name}: {tokens:,} tokens against {real:,}, {tokens / real - 1:+.1%}", end="")
    print(f", in {time.monotonic() - start:.0f} s\n  {answer['summary']}", flush=True)


with open(HERE / "published/servers.csv") as rows:
    for each in csv.DictReader(rows):
        if re.search("".join(sys.argv[1:]), title := f"{each['model']} on {each['cards']}"):
            compare(title, each)
