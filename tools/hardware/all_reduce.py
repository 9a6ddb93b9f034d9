"""Makes NCCL set itself up and launch, with one rank and no network."""

import torch
from torch import distributed


def main() -> None:
    distributed.init_process_group("nccl", store=distributed.HashStore(), rank=0, world_size=1)
    distributed.all_reduce(torch.ones(1024, device="cuda"), distributed.ReduceOp.AVG)
    torch.cuda.synchronize()
    distributed.destroy_process_group()


main()
