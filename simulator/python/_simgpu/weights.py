"""Made-up weights: safetensors files with their real headers, and a hole for their data."""

from __future__ import annotations

import functools
import json
import os
import re
import struct
import sys
import tempfile
from pathlib import Path
from typing import Any

from _simgpu.notes import note

# A smaller file is really downloaded.
LEAST_BYTES = 16 << 20
# A file is mapped whole, and Linux refuses a mapping that is larger than its memory.
SHARD_BYTES = 1 << 30
MOST_HEADER_BYTES = 100 << 20
WEIGHT_SUFFIXES = (".safetensors", ".bin", ".pt", ".pth", ".ckpt", ".gguf", ".h5", ".msgpack")
TYPE_NAMES = {"float32": "F32", "float16": "F16", "bfloat16": "BF16", "float64": "F64"}
TYPE_NAMES |= {"int64": "I64", "int32": "I32", "int8": "I8", "uint8": "U8", "bool": "BOOL"}


def _read_range(url: str, headers: dict[str, str], start: int, size: int) -> bytes:
    from huggingface_hub.utils import get_session, hf_raise_for_status

    wanted = {**headers, "Range": f"bytes={start}-{start + size - 1}"}
    session = get_session()
    # The library has used both httpx and requests.
    follow = {"follow_redirects": True} if hasattr(session, "build_request") else {}
    response = session.get(url, headers=wanted, timeout=60, **follow)
    hf_raise_for_status(response)
    content: bytes = response.content
    return content if response.status_code == 206 else content[start : start + size]


def _fetch_header(url: str, headers: dict[str, str], destination: Path, size: int) -> None:
    (length,) = struct.unpack("<Q", _read_range(url, headers, 0, 8))
    if length > min(size, MOST_HEADER_BYTES):
        raise OSError(f"{url.partition('?')[0]} is not a safetensors file")
    header = _read_range(url, headers, 8, length)
    with destination.open("wb") as file:
        file.write(struct.pack("<Q", length) + header)
        file.truncate(size)
        # bitsandbytes keeps a weight's type and shape as text in a tensor.
        for name, entry in json.loads(header).items():
            if ".quant_state." in name:
                start, end = (8 + length + offset for offset in entry["data_offsets"])
                file.seek(start)
                file.write(_read_range(url, headers, start, end - start))


def patch_downloads(module: Any) -> None:
    """The sandbox lets only whole downloads into the real cache, so these never reach it."""
    download = module._download_to_tmp_and_move

    @functools.wraps(download)
    def download_header(*arguments: Any, **named: Any) -> Any:
        name, size = named.get("filename", ""), named.get("expected_size") or 0
        if size < LEAST_BYTES or not name.endswith(WEIGHT_SUFFIXES):
            return download(*arguments, **named)
        if not name.endswith(".safetensors"):
            cause = "only a safetensors file says its tensors' shapes at its start"
            print(f"vramtrace: {name} is downloaded whole, since {cause}", file=sys.stderr)
            return download(*arguments, **named)
        _fetch_header(named["url_to_download"], named["headers"], named["destination_path"], size)
        cached = re.search(r"/models--([^/]+)/blobs/", str(named["destination_path"]))
        note("hollow", cached[1].replace("--", "/") if cached else name)
        return None

    module._download_to_tmp_and_move = download_header


def _write_hollow(path: Path, tensors: dict[str, Any]) -> None:
    header: dict[str, Any] = {"__metadata__": {"format": "pt"}}
    end = 0
    for name, tensor in tensors.items():
        start, end = end, end + tensor.nbytes
        kind = TYPE_NAMES[str(tensor.dtype).removeprefix("torch.")]
        header[name] = {"dtype": kind, "shape": tensor.shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.truncate(8 + len(text) + end)


def folder_for(model_class: Any, config: Any) -> str:
    """A new folder with that config, and made-up weights of the type that it names."""
    import torch

    dtype = getattr(config, "dtype", None) or getattr(config, "torch_dtype", None) or torch.float32
    dtype = getattr(torch, dtype) if isinstance(dtype, str) else dtype
    with torch.device("meta"):
        model = model_class(config).to(dtype)
    shards: list[dict[str, Any]] = [{}]
    seen = set()
    for name, tensor in model.state_dict(keep_vars=True).items():
        if id(tensor) not in seen:
            seen.add(id(tensor))
            if sum(each.nbytes for each in shards[-1].values()) > SHARD_BYTES:
                shards.append({})
            shards[-1][name] = tensor
    folder = tempfile.mkdtemp()
    config.save_pretrained(folder)
    files = {f"model-{number:05}.safetensors": shard for number, shard in enumerate(shards)}
    for file, shard in files.items():
        _write_hollow(Path(folder, file), shard)
    index = {name: file for file, shard in files.items() for name in shard}
    Path(folder, "model.safetensors.index.json").write_text(
        json.dumps({"metadata": {}, "weight_map": index})
    )
    return folder


def has_only_config(folder: Any) -> bool:
    is_folder = isinstance(folder, (str, os.PathLike)) and os.path.isdir(folder)
    names = os.listdir(folder) if is_folder else []
    return "config.json" in names and not any(name.endswith(WEIGHT_SUFFIXES) for name in names)


def patch_transformers(module: Any) -> None:
    load = module.PreTrainedModel.from_pretrained.__func__

    @functools.wraps(load)
    def from_pretrained(
        cls: Any, pretrained_model_name_or_path: Any, *more: Any, **named: Any
    ) -> Any:
        path = pretrained_model_name_or_path
        if not has_only_config(path) or named.get("subfolder") or named.get("state_dict"):
            return load(cls, path, *more, **named)
        note("hollow", f"{os.path.basename(os.path.abspath(path))}, which has only a config")
        folder = folder_for(cls, named.get("config") or cls.config_class.from_pretrained(path))
        # Libraries look for the tokenizer beside the model's weights.
        for file in Path(path).absolute().iterdir():
            if not Path(folder, file.name).exists():
                Path(folder, file.name).symlink_to(file)
        return load(cls, folder, *more, **named)

    module.PreTrainedModel.from_pretrained = classmethod(from_pretrained)


def watch_offloading(module: Any) -> None:
    """Notes the bytes of the weights that a device map leaves on the host, and on the disk."""
    dispatch = module.dispatch_model

    @functools.wraps(dispatch)
    def dispatch_model(model: Any, device_map: dict[str, Any], *more: Any, **named: Any) -> Any:
        sizes = {"cpu": 0, "disk": 0}
        for name, weight in model.named_parameters():
            while name and name not in device_map:
                name = name.rpartition(".")[0]
            if str(device_map.get(name)) in sizes:
                sizes[str(device_map[name])] += weight.numel() * weight.element_size()
        if any(sizes.values()):
            note("offloaded", f"{sizes['cpu']} {sizes['disk']} {id(model)}")
        return dispatch(model, device_map, *more, **named)

    module.dispatch_model = dispatch_model
