"""The part of the simulated device that lives in the job's Python.

The variables that it reads are those of simulator/settings.h.
"""

import os
from importlib.machinery import FileFinder, SourceFileLoader
from sys import path_importer_cache
from types import CodeType


class _Loader(SourceFileLoader):
    """Names our files so that no report takes them for the user's."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), f"<vramtrace>/{fullname}.py", "exec")


def start() -> None:
    for folder in __path__[0], *(os.path.join(__path__[0], name) for name in ("loops", "changes")):
        path_importer_cache[folder] = FileFinder(folder, (_Loader, [".py"]))
    from _simgpu.imports import patch_after_import

    patch_after_import("torch", "torch_build.prepare")
    patch_after_import("jax._src.hardware_utils", "jax_hardware.show_gpu")
    patch_after_import("deepspeed.ops.op_builder.builder", "extensions.patch_deepspeed")
    patch_after_import("flashinfer.jit.core", "extensions.patch_flashinfer")
    patch_after_import("sglang.kernels.jit.utils.compile.loader", "extensions.patch_sglang")
    patch_after_import("cutlass.cute", "extensions.patch_cute")
    for name in "cuda.bindings.runtime", "cuda.cudart":
        patch_after_import(name, "extensions.patch_cuda_bindings")
    patch_after_import("vllm.v1.core.sched.scheduler", "vllm_engine.patch_scheduler")
    if os.environ.get("SIMGPU_NOTES"):
        patch_after_import("torch.optim.optimizer", "progress.watch_optimizers")
        patch_after_import("kernels._internals.layer.layer", "hub_kernels.fall_back")
        patch_after_import("vllm.engine.arg_utils", "vllm_engine.patch_arguments")
        patch_after_import("vllm.v1.worker.gpu_worker", "vllm_engine.patch_worker")
        patch_after_import("vllm.v1.engine.core", "vllm_engine.patch_core")
        patch_after_import("vllm.v1.utils", "vllm_engine.patch_shutdown")
        patch_after_import("vllm.v1.executor.multiproc_executor", "vllm_engine.patch_executor")
        for name in "utils", "planning":
            patch_after_import(f"vllm.v1.core.kv_cache_{name}", "vllm_engine.patch_cache_check")
        for name in "launcher", "launchers.launcher":
            patch_after_import(f"vllm.entrypoints.{name}", "vllm_engine.patch_launcher")
        for name, patch in (
            ("server_args", "arguments"),
            ("mem_cache.kv_cache_configurator", "cache_size"),
            ("managers.scheduler", "scheduler"),
            ("entrypoints.engine", "engine"),
            ("entrypoints.http_server", "http_server"),
        ):
            patch_after_import(f"sglang.srt.{name}", f"sglang_engine.patch_{patch}")
    if os.environ.get("SIMGPU_COMPILE_CACHE"):
        from _simgpu import compile_cache

        compile_cache.keep_bytecode()
        for name in "vllm.envs", "sglang.srt.environ":
            patch_after_import(name, "compile_cache.keep_kernels")
    if os.environ.get("SIMGPU_OVERCOMMIT"):
        patch_after_import("torch.backends.cudnn", "torch_build.leave_cudnn_untuned")
        patch_after_import("accelerate.utils.memory", "batch_search.patch_accelerate")
        for name in "lightning.pytorch", "pytorch_lightning":
            patch_after_import(f"{name}.tuner.batch_size_scaling", "batch_search.patch_lightning")
    if os.environ.get("SIMGPU_MADE_UP_WEIGHTS"):
        patch_after_import("huggingface_hub.file_download", "weights.patch_downloads")
        patch_after_import("transformers.modeling_utils", "weights.patch_transformers")
        gptq = "vllm.model_executor.layers.quantization.utils.gptq_utils"
        patch_after_import(gptq, "vllm_engine.patch_gptq")
        patch_after_import("accelerate.big_modeling", "weights.watch_offloading")
    if os.environ.get("SIMGPU_NOTES") or os.environ.get("SIMGPU_CHANGES"):
        from _simgpu.changes import hooks

        hooks.install()
    if os.environ.get("SIMGPU_LOOPS"):
        patch_after_import("torch", "progress.watch_exit")
        patch_after_import("torch.autograd", "progress.watch_autograd")
    if os.environ.get("SIMGPU_LOOPS") == "shorten":
        patch_after_import("torch.utils.data", "loops.watch.patch_loader")
        patch_after_import("accelerate.data_loader", "loops.batches.patch_accelerate")
        patch_after_import("transformers.generation.utils", "loops.generation.patch")
    if os.environ.get("SIMGPU_RANK"):
        patch_after_import("torch.distributed.distributed_c10d", "one_rank.patch_groups")
        patch_after_import("torch.distributed.distributed_c10d", "peers.patch_objects")
        patch_after_import("torch.distributed.launcher.api", "one_rank.patch_torchrun")
        patch_after_import("torch.multiprocessing.spawn", "one_rank.patch_spawn")
        patch_after_import("deepspeed.launcher", "one_rank.patch_deepspeed")
    if os.environ.get("SIMGPU_EVERY_RANK"):
        patch_after_import("torch.distributed", "every_rank.patch_collectives")
    if os.environ.get("SIMGPU_NO_UPLOADS"):
        patch_after_import("huggingface_hub.hf_api", "uploads.patch_hub")
