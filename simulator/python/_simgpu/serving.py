"""What an inference server has made of the card, and the heaviest work that it can be given."""

from __future__ import annotations

import asyncio
import json
import os
from collections.abc import Awaitable, Callable
from typing import Any

from _simgpu import weights
from _simgpu.changes import hooks
from _simgpu.changes.job import Server
from _simgpu.notes import note

# The cache is taken at the start, so later tokens need nothing that these do not.
MOST_NEW_TOKENS = 16
# It is in every vocabulary, and ends no sequence in any of the usual ones.
TOKEN = 100
# A server kills what has not ended in a few seconds, which would cut a recording short.
PATIENCE_SECONDS = 120


def prepare(arguments: Any, name: str, model: str, is_command: bool) -> None:
    # In the environment, for the server's workers.
    os.environ.update(SIMGPU_SERVER=name, SIMGPU_SERVER_COMMAND="1" if is_command else "")
    hooks.act("on_engine_arguments", arguments)
    is_hollow = os.environ.get("SIMGPU_MADE_UP_WEIGHTS") and weights.has_only_config(model)
    if is_hollow and arguments.load_format == "auto":
        note("hollow", f"{os.path.basename(model)}, which has only a config")
        arguments.load_format = "dummy"


def report(server: Server) -> None:
    needed = server.budget - server.left + server.request
    facts = {
        "server": os.environ["SIMGPU_SERVER"],
        "starts": server.starts,
        "kv_cache_bytes": max(server.left, 0),
        "kv_cache_tokens": server.tokens,
        "longest_context": min(server.tokens, server.context),
        "context": server.context,
        "request_bytes": server.request,
        "lacking": server.request - server.left,
        "least_card": needed * server.card // server.budget,
        "cards": server.cards,
    }
    note("serving", json.dumps(facts))
    hooks.job.server = server
    hooks.write_offers()


async def send_heaviest_work(
    send: Callable[[list[int], str], Awaitable[None]], count: int, batch: int, longest: int
) -> None:
    """`count` requests that fill a batch of tokens, and then the longest."""
    length = min(-(-batch // count), longest)

    def request(number: int, tokens: int) -> Awaitable[None]:
        # Each starts differently, so that none is found in the cache of prefixes.
        return send([TOKEN + number // 100, number % 100, *[TOKEN] * tokens][:tokens], str(number))

    await asyncio.gather(*(request(number, length) for number in range(count)))
    await request(count, longest)
    note("served", f"{count} {count * length} {longest}")
