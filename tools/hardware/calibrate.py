"""Measures what NVIDIA's libraries take of a card under PyTorch, as lines of a calibration.

usage: calibrate.py WITH_NCCL (1 or 0)
"""

import ctypes
import itertools
import sys
from collections.abc import Callable

import torch
from torch import distributed

HANDLES = 8
BATCHES = 8, 64
# Channels in and out, the kernel, the stride, the image's side and the groups.
CONVOLUTIONS = {
    "ResNet stem": (3, 64, 7, 2, 224, 1),
    "ResNet 3x3, first stage": (64, 64, 3, 1, 56, 1),
    "ResNet 1x1, widening": (64, 256, 1, 1, 56, 1),
    "ResNet 3x3, strided": (128, 128, 3, 2, 56, 1),
    "ResNet 3x3, last stage": (512, 512, 3, 1, 7, 1),
    "ViT patches": (3, 768, 16, 16, 224, 1),
    "ConvNeXt depthwise": (96, 96, 7, 1, 56, 96),
    "U-Net 3x3": (320, 320, 3, 1, 64, 1),
}


def outside_the_pool() -> int:
    torch.cuda.synchronize()
    free, total = torch.cuda.mem_get_info()
    return int(total - free - torch.cuda.memory_reserved())


def requested(moment: str) -> int:
    return int(torch.cuda.memory_stats()[f"requested_bytes.all.{moment}"])


def handle_bytes(library: str, create: str) -> int:
    """Of each after the first, which also loads the library's kernels."""
    with open("/proc/self/maps") as maps:
        path = next((line.split()[-1] for line in maps if f"/{library}.so" in line), None)
    # A library that was preloaded stands in front of the one that PyTorch brought.
    function = getattr(ctypes.CDLL(None), create, None) or getattr(ctypes.CDLL(path), create)
    readings = []
    for _ in range(HANDLES + 1):
        if function(ctypes.byref(ctypes.c_void_p())):
            sys.exit(f"{create} failed")
        readings.append(outside_the_pool())
    return (readings[-1] - readings[0]) // HANDLES


def workspace_bytes(operation: Callable[[], object]) -> int:
    """What it takes of the pool and gives back, once its algorithm has been chosen."""
    operation()
    torch.cuda.reset_peak_memory_stats()
    result = operation()
    extra = requested("peak") - requested("current")
    del result
    return extra


def measure_convolution(name: str, batch: int, dtype: torch.dtype) -> None:
    channels, filters, kernel, stride, side, groups = CONVOLUTIONS[name]
    image = torch.zeros(batch, channels, side, side, device="cuda", dtype=dtype)
    weight = torch.zeros(filters, channels // groups, kernel, kernel, device="cuda", dtype=dtype)
    shape = [stride] * 2, [kernel // 2 * (kernel % 2)] * 2, [1, 1], False, [0, 0], groups
    output = torch.ops.aten.convolution(image, weight, None, *shape)

    def backward(*wanted: bool) -> object:
        return torch.ops.aten.convolution_backward(output, image, weight, None, *shape, wanted)

    passes: dict[str, Callable[[], object]] = {
        "forward": lambda: torch.ops.aten.convolution(image, weight, None, *shape),
        "backward_data": lambda: backward(True, False, False),
        "backward_filter": lambda: backward(False, True, False),
    }
    size = image.nbytes + weight.nbytes + output.nbytes
    for key, operation in passes.items():
        print(f"convolution {key} {size} {workspace_bytes(operation)} # {name}, {batch}, {dtype}")


def measure_products() -> None:
    layer = torch.nn.Linear(1024, 1024, device="cuda")
    batch = torch.zeros(64, 1024, device="cuda")
    before = requested("current")
    torch.cuda.reset_peak_memory_stats()
    with torch.no_grad():
        results = layer(batch), batch @ layer.weight
    extra = requested("peak") - before - sum(result.nbytes for result in results)
    print(f"cublas_workspace_bytes {extra} # for each thread and stream")


def measure_nccl() -> None:
    values = torch.ones(1024, device="cuda")
    before = outside_the_pool()
    distributed.init_process_group("nccl", store=distributed.HashStore(), rank=0, world_size=1)
    distributed.all_reduce(values, distributed.ReduceOp.AVG)
    print(
        f"nccl_bytes {outside_the_pool() - before} # a communicator of one rank, with its kernels"
    )
    distributed.destroy_process_group()


def main() -> None:
    measure_products()
    for name, batch, dtype in itertools.product(
        CONVOLUTIONS, BATCHES, (torch.float32, torch.float16)
    ):
        measure_convolution(name, batch, dtype)
    print("cublas_handle_bytes", handle_bytes("libcublas", "cublasCreate_v2"))
    print("cudnn_handle_bytes", handle_bytes("libcudnn", "cudnnCreate"), flush=True)
    if sys.argv[1] == "1":
        measure_nccl()


main()
