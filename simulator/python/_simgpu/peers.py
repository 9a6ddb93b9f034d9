"""Objects that ranks send one another, as a pipeline's stages do their tensors' shapes.

They cannot be made up, so a rank that is waited for is started too, unrecorded and unheard.
"""

from __future__ import annotations

import atexit
import collections
import functools
import os
import pickle
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

POLL_SECONDS = 0.05
LOG_BYTES_SHOWN = 2000
NOT_FOR_PEERS = ("CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH", "SIMGPU_NOTES", "SIMGPU_TRUTH")
_first_folder = os.getcwd()
_counts: collections.Counter[tuple[int, int]] = collections.Counter()


@functools.cache
def _mailbox(rank: int) -> Path:
    if "SIMGPU_MAILBOX" not in os.environ:
        os.environ["SIMGPU_MAILBOX"] = tempfile.mkdtemp(prefix="simgpu-")
        atexit.register(shutil.rmtree, os.environ["SIMGPU_MAILBOX"], ignore_errors=True)
    folder = Path(os.environ["SIMGPU_MAILBOX"])
    (folder / f"{rank}.log").touch()
    return folder


def _next_message(folder: Path, sender: int, receiver: int) -> Path:
    _counts[sender, receiver] += 1
    return folder / f"{sender}-to-{receiver}-{_counts[sender, receiver]}"


def _start(folder: Path, rank: int) -> None:
    variables = {name: value for name, value in os.environ.items() if name not in NOT_FOR_PEERS}
    local_rank = rank % int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    variables.update(RANK=str(rank), SIMGPU_RANK=str(rank), LOCAL_RANK=str(local_rank))
    command = Path("/proc/self/cmdline").read_bytes().split(b"\0")[:-1]
    try:
        with open(folder / f"{rank}.log", "xb") as log:
            subprocess.Popen(
                ["sh", "-c", 'nice "$@"; touch "$0"', folder / f"{rank}.ended", *command],
                cwd=_first_folder,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
    except FileExistsError:
        pass


def _receive(sender: int, receiver: int) -> Any:
    folder = _mailbox(receiver)
    message = _next_message(folder, sender, receiver)
    _start(folder, sender)
    while not message.exists() and not (folder / f"{sender}.ended").exists() and folder.exists():
        time.sleep(POLL_SECONDS)
    if not message.exists():
        log = (folder / f"{sender}.log").read_text(errors="replace")[-LOG_BYTES_SHOWN:]
        raise RuntimeError(f"rank {sender} ended without sending its objects:\n{log}")
    return pickle.loads(message.read_bytes())


def patch_objects(module: Any) -> None:
    def peer(rank: int | None, group: Any, rank_in_group: int | None) -> int:
        if rank is not None:
            return rank
        if rank_in_group is None:
            raise RuntimeError("a simulated rank must be told which rank it receives from")
        return int(module.get_global_rank(group or module.GroupMember.WORLD, rank_in_group))

    def send_object_list(
        object_list: Any,
        dst: int | None = None,
        group: Any = None,
        device: Any = None,
        group_dst: int | None = None,
        **_: Any,
    ) -> None:
        rank = module.get_rank()
        message = _next_message(_mailbox(rank), rank, peer(dst, group, group_dst))
        message.with_suffix(".part").write_bytes(pickle.dumps(object_list))
        message.with_suffix(".part").rename(message)

    def recv_object_list(
        object_list: Any,
        src: int | None = None,
        group: Any = None,
        device: Any = None,
        group_src: int | None = None,
        **_: Any,
    ) -> int:
        sender = peer(src, group, group_src)
        object_list[:] = _receive(sender, module.get_rank())
        return sender

    module.send_object_list = send_object_list
    module.recv_object_list = recv_object_list
