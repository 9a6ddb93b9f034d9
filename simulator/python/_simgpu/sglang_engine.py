"""SGLang: its cards, what its cache comes to, its heaviest work, and an orderly end."""

from __future__ import annotations

import asyncio
import functools
import os
import time
from typing import Any

from _simgpu import every_rank, serving
from _simgpu.changes.job import Server
from _simgpu.notes import failing_as_ours

GIB = 2**30
POLL_SECONDS = 0.1
_measured: dict[str, int] = {}


def patch_arguments(module: Any) -> None:
    resolve = module.ServerArgs.resolve_once

    @functools.wraps(resolve)
    def resolve_once(self: Any) -> None:
        if "SIMGPU_SERVER" not in os.environ or not getattr(self, "_resolution_finished", False):
            is_command = not str(getattr(self, "_launch_command", "")).startswith("Engine(")
            serving.prepare(self, "SGLang", self.model_path, is_command)
            every_rank.run_on(self.tp_size * self.pp_size * self.dp_size)
        resolve(self)

    module.ServerArgs.resolve_once = resolve_once
    os.environ["SGLANG_MAX_NEW_TOKENS_LIMIT"] = str(serving.MOST_NEW_TOKENS)
    os.environ.setdefault("SGLANG_HOST_IP", "127.0.0.1")


@failing_as_ours()
def _report(model: Any, runner: Any = None) -> None:
    """With no runner, for a server that has no room for a cache."""
    import torch
    from sglang.srt import runtime_context as settings
    from sglang.srt.model_executor.cuda_graph_config import Backend

    schedule, parallel = settings.get_schedule(), settings.get_parallel()
    if parallel.tp_rank or parallel.pp_rank:
        return
    tokens = runner.max_total_num_tokens if runner else 0
    budget = int(_measured["free"] * schedule.mem_fraction_static)
    weights = _measured["weights"]
    left = int(runner.token_to_kv_pool.mem_usage * GIB) if runner else min(budget - weights, 0)
    server = Server(
        starts=bool(runner),
        context=model.context_len,
        tokens=tokens,
        card=torch.cuda.mem_get_info()[1],
        budget=budget,
        utilization=schedule.mem_fraction_static,
        weights=weights,
        # Both come out of the rest of the card, so they matter only once it has started.
        activations=_measured["free"] - budget if runner else 0,
        graphs=int(sum(runner.graph_memory_usage.values()) * GIB) if runner else 0,
        left=left,
        request=left * min(model.context_len, tokens) // tokens if tokens else 0,
        cards=parallel.tp_size * parallel.pp_size,
        tensor_parallel_size=parallel.tp_size,
        heads=model.num_attention_heads,
        batched_tokens=schedule.chunked_prefill_size or 0,
        is_eager=settings.get_exec().graph.cuda_graph_config.decode.backend == Backend.DISABLED,
        has_small_cache_type="fp" in settings.get_model().kv_cache_dtype,
        is_quantized=bool(model.quantization),
    )
    serving.report(server)


def patch_cache_size(module: Any) -> None:
    measure = module.KVCacheConfigurator._profile_available_bytes

    def profile_available_bytes(self: Any, free_gib: float) -> Any:
        import torch

        _measured.update(free=int(free_gib * GIB), weights=torch.cuda.memory_allocated())
        try:
            return measure(self, free_gib)
        except ValueError:
            _report(self.model_config)
            raise

    module.KVCacheConfigurator._profile_available_bytes = profile_available_bytes


def patch_scheduler(module: Any) -> None:
    describe = module.Scheduler.get_init_info

    def get_init_info(self: Any) -> Any:
        _report(self.model_config, self.tp_worker.model_runner)
        most = self.max_running_requests, self.max_prefill_tokens
        return {**describe(self), "most_requests_and_tokens": most}

    module.Scheduler.get_init_info = get_init_info


def _wait_for_schedulers() -> None:
    from sglang.srt.utils.cudacore_pyspy_dump_utils import collect_scheduler_processes

    deadline = time.monotonic() + serving.PATIENCE_SECONDS / 4
    while collect_scheduler_processes() and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)


def _stop(manager: Any, watchdog: Any) -> None:
    from sglang.srt.managers.io_struct import ShutdownReq

    if watchdog:
        watchdog.stop()
    manager._dispatch_to_scheduler(ShutdownReq())
    _wait_for_schedulers()


def patch_engine(module: Any) -> None:
    """SGLang kills its schedulers, which would cut their recordings short."""
    shutdown, kill = module.Engine.shutdown, module.kill_process_tree

    def stop_and_shut_down(self: Any) -> None:
        if self.tokenizer_manager and not self._attached and not hasattr(self, "is_stopped"):
            self.is_stopped = True
            _stop(self.tokenizer_manager, self.tokenizer_manager._subprocess_watchdog)
        shutdown(self)

    def wait_and_kill(*arguments: Any, **named: Any) -> None:
        _wait_for_schedulers()
        kill(*arguments, **named)

    module.Engine.shutdown, module.kill_process_tree = stop_and_shut_down, wait_and_kill


def patch_http_server(module: Any) -> None:
    async def work(manager: Any, facts: dict[str, Any], watchdog: Any) -> None:
        async def send(tokens: list[int], _: str) -> None:
            settings = {"max_new_tokens": 2, "top_k": 50, "top_p": 0.9}
            if manager.is_generation:
                request = module.GenerateReqInput(input_ids=tokens, sampling_params=settings)
            else:
                request = module.EmbeddingReqInput(input_ids=tokens)
            async for _ in manager.generate_request(request):
                pass

        count, batch = facts["most_requests_and_tokens"]
        await serving.send_heaviest_work(send, count, batch, facts["max_req_input_len"] - 1)
        _stop(manager, watchdog)

    def serve(_: Any, manager: Any, *given: Any, **__: Any) -> None:
        _templates, _ports, schedulers, watchdog = given
        asyncio.run(work(manager, schedulers[0], watchdog))

    module._setup_and_run_http_server = serve
