"""vLLM: its cards, what its cache comes to, tokens for its requests, and its heaviest work."""

from __future__ import annotations

import asyncio
import functools
import inspect
import os
import re
from typing import Any

from _simgpu import every_rank, serving
from _simgpu.changes.job import Server
from _simgpu.notes import failing_as_ours, note
from _simgpu.serving import MOST_NEW_TOKENS, PATIENCE_SECONDS, TOKEN

NEEDED = re.compile(r"([\d.]+) GiB KV cache is needed")
LONGEST = re.compile(r"estimated maximum model length is (\d+)")


def patch_arguments(module: Any) -> None:
    create = module.EngineArgs.create_engine_config

    @functools.wraps(create)
    def create_engine_config(self: Any, *arguments: Any, **named: Any) -> Any:
        serving.prepare(self, "vLLM", self.model, isinstance(self, module.AsyncEngineArgs))
        if self.distributed_executor_backend != "external_launcher":
            cards = self.tensor_parallel_size * self.pipeline_parallel_size
            every_rank.run_on(cards * self.data_parallel_size)
        return create(self, *arguments, **named)

    module.EngineArgs.create_engine_config = create_engine_config
    os.environ["VLLM_NO_USAGE_STATS"] = "1"
    os.environ.setdefault("VLLM_HOST_IP", "127.0.0.1")
    # As for LLM(). A spawned worker imports everything again.
    os.environ.setdefault("VLLM_WORKER_MULTIPROC_METHOD", "fork")


def patch_worker(module: Any) -> None:
    def measured_memory(worker: Any) -> dict[str, int]:
        return {
            "budget": int(worker.requested_memory),
            "card": int(worker.init_snapshot.total_memory),
            "weights": int(worker.model_runner.model_memory_usage),
            "activations": int(getattr(worker, "peak_activation_memory", 0)),
            "graphs": int(getattr(worker, "cudagraph_memory_estimate", 0)),
        }

    module.Worker.measured_memory = measured_memory


def patch_gptq(module: Any) -> None:
    """With no weights to say which layers are quantized, 0.19 takes none, and later ones all."""
    is_quantized = module.is_layer_gptq_quantized
    module.is_layer_gptq_quantized = lambda prefix, quantized_layers, **more: (
        not quantized_layers or is_quantized(prefix, quantized_layers, **more)
    )


def patch_cache_check(module: Any) -> None:
    check = getattr(module, "_check_enough_kv_cache_memory", None)

    def check_and_ask_need(*arguments: Any, **named: Any) -> None:
        """With no memory left, vLLM does not say what a request needs. With one byte it does."""
        assert check
        given = inspect.signature(check).bind(*arguments, **named).arguments
        try:
            check(**given)
        except ValueError as refusal:
            try:
                check(**{**given, "available_memory": max(given["available_memory"], 1)})
            except ValueError as reason:
                vars(refusal).update(reason=str(reason), available=given["available_memory"])
            raise

    if check:
        module._check_enough_kv_cache_memory = check_and_ask_need


@failing_as_ours()
def _report(core: Any, cache: Any, refusal: Any) -> None:
    from vllm.v1.core.kv_cache_utils import get_max_concurrency_for_kv_cache_config

    config = core.vllm_config
    workers = core.model_executor.collective_rpc("measured_memory")
    worker = max(workers, key=lambda each: each["weights"])
    model, scheduler = config.model_config, config.scheduler_config
    left = refusal.available if refusal else core.available_gpu_memory_for_kv_cache
    if left <= 0:
        # On a card that gives more than it has, vLLM cannot see by how much it is over.
        left = min(left, worker["budget"] - worker["weights"] - worker["activations"])
    if refusal:
        needed, longest = NEEDED.search(refusal.reason), LONGEST.search(refusal.reason)
        request = int(float(needed[1]) * 2**30) if needed else 0
        tokens = int(longest[1]) if longest else 0
    else:
        requests = get_max_concurrency_for_kv_cache_config(config, cache)
        left = _cache_bytes(cache) or left
        request, tokens = int(left / requests), round(requests * model.max_model_len)
    split = config.parallel_config.tensor_parallel_size
    server = Server(
        starts=not refusal,
        context=model.max_model_len,
        tokens=tokens,
        utilization=worker["budget"] / worker["card"],
        left=left,
        request=request,
        cards=len(workers),
        tensor_parallel_size=split,
        heads=split * model.get_num_attention_heads(config.parallel_config),
        batched_tokens=scheduler.max_num_batched_tokens if scheduler.enable_chunked_prefill else 0,
        is_eager=model.enforce_eager,
        has_small_cache_type=config.cache_config.cache_dtype not in ("auto", "float16", "bfloat16"),
        is_quantized=bool(model.quantization),
        **worker,
    )
    serving.report(server)


def _cache_bytes(cache: Any) -> int:
    """Newer releases settle the cache's size after their warm-up."""
    stages = getattr(cache, "pipeline_stages", ())
    return max((cache.num_blocks * stage.bytes_per_block for stage in stages), default=0)


def patch_core(module: Any) -> None:
    initialize = module.EngineCore._initialize_kv_caches

    @functools.wraps(initialize)
    def initialize_and_report(core: Any, *arguments: Any, **named: Any) -> Any:
        try:
            cache = initialize(core, *arguments, **named)
        except ValueError as refusal:
            if hasattr(refusal, "reason"):
                _report(core, None, refusal)
            raise
        if cache.kv_cache_groups:
            _report(core, cache, None)
        return cache

    module.EngineCore._initialize_kv_caches = initialize_and_report


def patch_scheduler(module: Any) -> None:
    """A kernel says which requests have a new token, so the scheduler's own count stands in."""
    scheduler = module.Scheduler
    add, count, update = (
        scheduler.add_request,
        scheduler._update_after_schedule,
        scheduler.update_from_output,
    )
    due: dict[int, set[str]] = {}

    def add_request(self: Any, request: Any) -> None:
        if request.sampling_params and request.max_tokens > MOST_NEW_TOKENS:
            note("shortened", f"{MOST_NEW_TOKENS} {request.max_tokens} vLLM's generation")
            request.max_tokens, request.sampling_params.min_tokens = MOST_NEW_TOKENS, 0
        add(self, request)

    def update_after_schedule(self: Any, step: Any) -> None:
        count(self, step)
        requests = (self.requests[name] for name in step.num_scheduled_tokens)
        due[id(step)] = {each.request_id for each in requests if not each.is_prefill_chunk}

    def update_from_output(self: Any, step: Any, output: Any) -> Any:
        names = due.pop(id(step), set())
        for index, name in enumerate(output.req_ids if output.sampled_token_ids else []):
            if name in names:
                output.sampled_token_ids[index] = [TOKEN]
        return update(self, step, output)

    scheduler.add_request = add_request
    scheduler._update_after_schedule = update_after_schedule
    scheduler.update_from_output = update_from_output


def patch_shutdown(module: Any) -> None:
    shutdown = module.shutdown
    module.shutdown = lambda processes, timeout=None: shutdown(processes, PATIENCE_SECONDS)


def patch_executor(module: Any) -> None:
    end = module.MultiprocExecutor._ensure_worker_termination

    def wait_and_end(workers: list[Any], *arguments: Any, **named: Any) -> None:
        for worker in workers:
            worker.join(PATIENCE_SECONDS / 4)
        end(workers, *arguments, **named)

    module.MultiprocExecutor._ensure_worker_termination = staticmethod(wait_and_end)


async def _send_heaviest_work(engine: Any) -> None:
    from vllm import PoolingParams, SamplingParams

    config = engine.vllm_config

    async def send(tokens: list[int], name: str) -> None:
        prompt = {"prompt_token_ids": tokens}
        if config.model_config.runner_type == "pooling":
            task = (await engine.get_supported_tasks())[0]
            outputs = engine.encode(prompt, PoolingParams(task=task), name)
        else:
            settings = SamplingParams(max_tokens=2, top_k=50, top_p=0.9, detokenize=False)
            outputs = engine.generate(prompt, settings, name)
        async for _ in outputs:
            pass

    count = config.scheduler_config.max_num_seqs
    batch = config.scheduler_config.max_num_batched_tokens
    await serving.send_heaviest_work(send, count, batch, config.model_config.max_model_len - 2)


def patch_launcher(module: Any) -> None:
    async def serve_http(app: Any, *_: Any, **__: Any) -> Any:
        await _send_heaviest_work(app.state.engine_client)
        return asyncio.sleep(0)

    if hasattr(module, "serve_http"):
        module.serve_http = serve_http
