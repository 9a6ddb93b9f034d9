"""Jobs whose trouble shows in their tensors, or in how their model is called."""

import sys

import torch
from torch import nn

import calm_exit  # noqa: F401


def weights_converted_at_each_call():
    cell = nn.Sequential(nn.Linear(2048, 2048), nn.Tanh()).cuda()
    _optimizer, state = torch.optim.Adam(cell.parameters()), torch.ones(8, 2048, device="cuda")
    with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
        for _ in range(500):
            state = cell(state)


def outputs_of_a_deleted_model():
    images = torch.ones(32, 64, 128, 128, device="cuda")
    for _ in range(3):
        model = nn.Sequential(
            *(each for _ in range(3) for each in (nn.Conv2d(64, 64, 1), nn.ReLU()))
        )
        scores = model.cuda()(images).mean()  # noqa: F841
        del model


def loss_on_the_first_card():
    model = nn.DataParallel(nn.Conv2d(1, 256, 1).cuda())
    _optimizer = torch.optim.Adam(model.parameters())
    model(torch.ones(16, 1, 128, 128, device="cuda")).exp().softmax(1).log().mean().backward()


@torch.no_grad()
def cache_that_fills_the_card():
    model = nn.Linear(256, 256).cuda()
    model(torch.ones(8, 256, device="cuda"))
    cache = torch.empty(int(0.97 * torch.cuda.mem_get_info()[0]) // 8192, 8, 256, device="cuda")
    for request in range(40):
        cache[request] = model(torch.ones(8, 256, device="cuda"))


@torch.no_grad()
def graphs_captured_smallest_first():
    model = nn.Sequential(nn.Linear(64, 4096), nn.Linear(4096, 64)).cuda()
    rows, graphs, pool = torch.ones(3072, 64, device="cuda"), [], torch.cuda.graph_pool_handle()
    model(rows[:8])
    for size in range(768, 3073, 256):
        graphs.append(torch.cuda.CUDAGraph())
        with torch.cuda.graph(graphs[-1], pool=pool):
            model(rows[:size])
    for request in range(200):
        graphs[request % len(graphs)].replay()


def gradient_assigned_with_its_graph():
    for _ in range(60):
        point = torch.ones(256, 256, device="cuda", requires_grad=True)
        point.grad = 2 * point


globals()[sys.argv[1]]()
