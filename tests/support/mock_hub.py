"""Runs a command beside a Hugging Face Hub of its own, which serves the folders in hub/.

usage: mock_hub.py COMMAND...

hub/llama-70b and hub/llama-small are written here, as sparse files. The owner `gated` wants the
token `secret`, and `closed` refuses everyone. The bytes that were sent go to sent.txt.
"""

import hashlib
import http.server
import json
import math
import os
import re
import struct
import subprocess
import sys
import threading
from pathlib import Path

COMMIT = "c" * 40
LEAST_LFS_BYTES = 10 << 20
sent = []


def write_sparse(path, shapes):
    header, end = {"__metadata__": {"format": "pt"}}, 0
    for name, shape in shapes.items():
        start, end = end, end + 2 * math.prod(shape)
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(struct.pack("<Q", len(text)) + text)
    os.truncate(path, 8 + len(text) + end)


def write_llama(name, layers, hidden, inner, words):
    folder = Path("hub", name)
    folder.mkdir(parents=True, exist_ok=True)
    config = {"architectures": ["LlamaForCausalLM"], "model_type": "llama", "vocab_size": words}
    config.update(num_hidden_layers=layers, hidden_size=hidden, intermediate_size=inner)
    config.update(num_attention_heads=hidden // 128, num_key_value_heads=8, torch_dtype="bfloat16")
    (folder / "config.json").write_text(json.dumps(config))
    layer = {f"{norm}_layernorm": [hidden] for norm in ("input", "post_attention")}
    layer |= {f"self_attn.{x}_proj": [hidden if x in "qo" else 1024, hidden] for x in "qkvo"}
    layer |= {f"mlp.{x}_proj": [inner, hidden] for x in ("gate", "up")}
    layer["mlp.down_proj"] = [hidden, inner]
    table = [words, hidden]
    shards = [{"model.embed_tokens": table, "model.norm": [hidden], "lm_head": table}]
    for first in range(0, layers, 3):
        numbers = range(first, min(first + 3, layers))
        shards.append({f"model.layers.{i}.{k}": v for i in numbers for k, v in layer.items()})
    index = {}
    for number, shard in enumerate(shards, 1):
        file = f"model-{number:05}-of-{len(shards):05}.safetensors"
        write_sparse(folder / file, {f"{key}.weight": shape for key, shape in shard.items()})
        index |= {f"{key}.weight": file for key in shard}
    listing = json.dumps({"metadata": {}, "weight_map": index})
    (folder / "model.safetensors.index.json").write_text(listing)


def tag_of(file):
    if file.stat().st_size >= LEAST_LFS_BYTES:
        return hashlib.sha256(str(file).encode()).hexdigest()
    return hashlib.sha1(b"blob %d\0" % file.stat().st_size + file.read_bytes()).hexdigest()


class Hub(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self, status, data=b"", size=None, **headers):
        self.send_response(status)
        headers = {"Content_Length": size or len(data), "X_Repo_Commit": COMMIT, **headers}
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command == "GET":
            sent.append(len(data))
            self.wfile.write(data)

    def send_file(self, file):
        size, tag = file.stat().st_size, f'"{tag_of(file)}"'
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if self.command == "HEAD":
            return self.answer(200, size=size, ETag=tag)
        if not wanted:
            assert size < 1 << 30, f"{file} was asked for whole"
            return self.answer(200, file.read_bytes(), ETag=tag)
        start, last = map(int, wanted.groups())
        with file.open("rb") as data:
            part = os.pread(data.fileno(), last + 1 - start, start)
        return self.answer(206, part, Content_Range=f"bytes {start}-{last}/{size}")

    def do_GET(self):
        path = self.path.partition("?")[0].strip("/")
        owner, name, kind, _, rest = [*path.removeprefix("api/models/").split("/", 4), *[""] * 4][
            :5
        ]
        folder = Path("hub", name)
        files = {str(f.relative_to(folder)): f for f in folder.rglob("*") if f.is_file()}
        if owner == "closed":
            return self.answer(403, X_Error_Message="This network may not use the Hub")
        if owner == "gated" and self.headers.get("Authorization") != "Bearer secret":
            return self.answer(401, X_Error_Code="GatedRepo")
        if kind == "resolve" and rest in files:
            return self.send_file(files[rest])
        if kind == "tree" and not rest:
            rows = [
                {"type": "file", "path": key, "size": file.stat().st_size, "oid": tag_of(file)}
                for key, file in files.items()
            ]
            return self.answer(200, json.dumps(rows).encode())
        if kind in ("", "revision"):
            siblings = [{"rfilename": key} for key in files]
            facts = {"id": f"{owner}/{name}", "sha": COMMIT, "siblings": siblings}
            return self.answer(200, json.dumps(facts).encode())
        return self.answer(404, X_Error_Code="EntryNotFound")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


write_llama("llama-70b", 80, 8192, 28672, 128256)
write_llama("llama-small", 2, 1024, 4096, 32000)
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub)
threading.Thread(target=server.serve_forever, daemon=True).start()
variables = {name: value for name, value in os.environ.items() if not name.startswith("HF_HUB_")}
variables.update(HF_ENDPOINT=f"http://127.0.0.1:{server.server_port}", no_proxy="*")
status = subprocess.call(sys.argv[1:], env={**variables, "HF_HOME": os.path.abspath("home")})
Path("sent.txt").write_text(str(sum(sent)))
sys.exit(status)
