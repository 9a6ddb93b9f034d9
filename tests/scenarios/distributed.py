"""One rank's view of the usual ways to train on many cards. usage: distributed.py CASE"""

import os
import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh

import calm_exit  # noqa: F401

WIDTH = 2048
LAYERS = 8


def network():
    blocks = [
        nn.Sequential(nn.Linear(WIDTH, WIDTH, False), nn.ReLU(), nn.Linear(WIDTH, WIDTH, False))
        for _ in range(LAYERS)
    ]
    return nn.Sequential(*blocks)


def join():
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl")


def train(model):
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(4):
        loss = model(torch.randn(32, WIDTH, device="cuda")).square().mean()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
    count = torch.ones((), device="cuda")
    dist.all_reduce(count)
    gathered = [None] * dist.get_world_size()
    dist.all_gather_object(gathered, {"loss": 1})
    dist.barrier()
    print(f"rank {dist.get_rank()} of {int(count)}, {gathered[-1]}", flush=True)
    dist.destroy_process_group()


def ddp():
    join()
    train(nn.parallel.DistributedDataParallel(network().cuda()))


def fsdp2():
    from torch.distributed.fsdp import fully_shard

    join()
    with torch.device("meta"):
        model = network()
    for block in [*model, model]:
        fully_shard(block)
    train(model.to_empty(device="cuda"))


def tensor_parallel():
    from torch.distributed.tensor import parallel

    join()
    mesh = init_device_mesh("cuda", (dist.get_world_size(),))
    model = network()
    for block in model:
        plan = {"0": parallel.ColwiseParallel(), "2": parallel.RowwiseParallel()}
        parallel.parallelize_module(block, mesh, plan)
    train(model)


def pipeline():
    """Each stage has one block more than the one before."""
    from torch.distributed.pipelining import PipelineStage, ScheduleGPipe

    join()
    rank, stages = dist.get_rank(), dist.get_world_size()
    part = network()[: rank + 1].cuda()
    stage = PipelineStage(part, rank, stages, torch.device("cuda", torch.cuda.current_device()))
    schedule = ScheduleGPipe(stage, 4, loss_fn=nn.functional.mse_loss)
    optimizer = torch.optim.AdamW(part.parameters())
    for _ in range(4):
        batch = torch.randn(32, WIDTH, device="cuda")
        schedule.step(*[batch][: rank == 0], **({"target": batch} if rank == stages - 1 else {}))
        optimizer.step()
        optimizer.zero_grad()
    print("stage", rank)


def spawned_rank(rank, size):
    torch.cuda.set_device(rank)
    dist.init_process_group("nccl", "tcp://127.0.0.1:29512", rank=rank, world_size=size)
    dist.barrier(dist.new_group(backend="gloo"))
    train(nn.parallel.DistributedDataParallel(network().cuda()))


def spawn():
    torch.multiprocessing.spawn(spawned_rank, (4,), nprocs=4)


def accelerated():
    from accelerate import Accelerator

    train(Accelerator().prepare(network()))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
