"""usage: stacks.py CASE [ARGUMENT]..."""

import sys
import tempfile

import torch
from torch import nn


def complex_dot():
    row = torch.ones(64, dtype=torch.complex64, device="cuda")
    torch.vdot(row, row)


def routed_to_experts():
    """4,096 tokens, each to 4 of 128 experts: the mask has 2 million elements."""
    tokens = torch.empty(4096, 1024, device="cuda")
    chosen = torch.empty(4096, 128, device="cuda").topk(4).indices
    mask = nn.functional.one_hot(chosen, 128).permute(2, 1, 0)
    hit = mask.sum((1, 2)).nonzero()
    assert sum(len(tokens[torch.where(mask[int(expert)])[1]]) for expert in hit) == 4 * 4096


def selects_by_unknown_scores():
    scores = torch.empty(1 << 18, device="cuda")
    rows = torch.empty(1 << 18, 8, device="cuda")[scores > 0.99]
    rows @ torch.empty(8, 1 << 15, device="cuda")


def tunes_on_a_full_card():
    torch.backends.cudnn.benchmark = True
    _filler = torch.empty(torch.cuda.mem_get_info()[1], dtype=torch.uint8, device="cuda")
    nn.Conv2d(64, 64, 3).cuda()(torch.ones(64, 64, 128, 128, device="cuda"))


def llama_from_config(device_map):
    from transformers import AutoModelForCausalLM, LlamaConfig

    folder = tempfile.mkdtemp()
    sizes = {"hidden_size": 8192, "intermediate_size": 28672, "num_attention_heads": 64}
    LlamaConfig(
        num_hidden_layers=24, num_key_value_heads=8, dtype="bfloat16", **sizes
    ).save_pretrained(folder)
    AutoModelForCausalLM.from_pretrained(
        folder, device_map=device_map, offload_folder=folder + "/off"
    )


def gpt2_from_the_hub():
    from transformers import AutoModel

    AutoModel.from_pretrained("openai-community/gpt2").cuda()


def captures_two_streams():
    """As vLLM does for the experts that all tokens share."""
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        torch.ones(1, device="cuda")
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            torch.ones(1 << 24, device="cuda")
        torch.cuda.current_stream().wait_stream(side)
    graph.replay()
    side.synchronize()


def has_a_large_worker():
    import subprocess

    torch.ones(1, device="cuda")
    worker = "import time; data = b'x' * (2 << 30); time.sleep(3)"
    subprocess.run([sys.executable, "-c", worker], check=True)


def from_the_hub(name):
    from transformers import AutoModelForCausalLM

    AutoModelForCausalLM.from_pretrained(name, device_map="cuda")


def pipeline(action):
    from diffusers import DDPMPipeline, DDPMScheduler, DiffusionPipeline, UNet2DModel

    if action == "saves":
        unet = UNet2DModel(sample_size=32, block_out_channels=(64, 128, 128, 128))
        DDPMPipeline(unet, DDPMScheduler()).save_pretrained("hub/pipeline")
        print(sum(weight.nbytes for weight in unet.parameters()))
    else:
        DiffusionPipeline.from_pretrained("me/pipeline").to("cuda")(num_inference_steps=3)


def zero(stage, *offloads):
    import deepspeed

    settings = {"stage": int(stage), "reduce_bucket_size": 1e6, "allgather_bucket_size": 1e6}
    if offloads:
        settings["offload_optimizer"] = {"device": "cpu"}
    config = {
        "train_micro_batch_size_per_gpu": 1,
        "bf16": {"enabled": True},
        "zero_optimization": settings,
        "optimizer": {"type": "AdamW", "params": {}},
    }
    deepspeed.init_distributed(auto_mpi_discovery=False)
    model = nn.Sequential(*(nn.Linear(2048, 2048, bias=False) for _ in range(16)))
    engine, *_ = deepspeed.initialize(model=model, config=config)
    for _ in range(3):
        engine.backward(engine(torch.ones(1, 2048, device="cuda").bfloat16()).float().sum())
        engine.step()
    print(f"{engine.world_size} ranks, {torch.cuda.memory_allocated() >> 24 << 4} MiB", flush=True)


def tunes(size):
    """As cudnn.benchmark does: a workspace for one trial, and then the cache is emptied."""
    weights = torch.ones(1 << 20, device="cuda")
    torch.zeros(int(size), dtype=torch.uint8, device="cuda").numel(), torch.cuda.empty_cache()
    for _ in range(10):
        weights + 1


def stages_through(size):
    staging = torch.empty(int(size), dtype=torch.uint8, device="cuda").zero_()
    del staging
    torch.cuda.empty_cache()


def sets_allocator_late():
    import os

    torch.cuda.is_available()
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "max_split_size_mb:64"
    torch.ones(1, device="cuda")


def nccl_through_ctypes():
    import ctypes

    class Id(ctypes.Structure):
        _fields_ = [("bytes", ctypes.c_char * 128)]

    torch.ones(1, device="cuda")
    nccl = ctypes.CDLL("libnccl.so.2")
    made = [ctypes.c_void_p() for _ in range(3)]
    whole, smaller, larger = map(ctypes.byref, made)
    every = (ctypes.c_void_p * 2)()
    assert not nccl.ncclCommInitRank(whole, 3, Id(), 0)
    assert not nccl.ncclCommShrink(made[0], (ctypes.c_int * 1)(2), 1, smaller, None, 0)
    assert not nccl.ncclCommGrow(made[1], 4, None, -1, larger, None)
    assert not nccl.ncclCommInitAll(every, 2, None)
    for communicator in *made, ctypes.c_void_p(every[0]):
        assert not nccl.ncclAllReduce(None, None, 0, 0, 0, communicator, None)


def cuspy():
    """PyTorch's own code subscribes. Of cupti-python it needs only three names for that."""
    import ctypes
    from unittest import mock

    torch.ones(1, device="cuda")
    sys.modules.update({"cupti": mock.Mock(), "cupti.cupti": mock.Mock()})
    from torch.profiler._cuspy.cupti_python import _PyLibCupti

    assert _PyLibCupti(ctypes.CDLL("libcupti.so.13")).subscribe(allow_multiple=False)


def another_profiler():
    """Proton's own library would load NVIDIA's CUPTI, so only its first call is made here."""
    import ctypes

    from triton import profiler

    def subscribe(*_):
        handle = ctypes.byref(ctypes.c_void_p())
        assert ctypes.CDLL("libcupti.so.13").cuptiSubscribe(handle, None, None) == 0

    sys.modules["triton.profiler.profile"].libproton.start = subscribe
    torch.ones(1, device="cuda")
    profiler.start("profile")


case, *arguments = (word for word in sys.argv[1:] if not word.startswith("--local_rank"))
globals()[case](*arguments)
