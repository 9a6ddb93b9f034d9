"""PyTorch programs that compile, with or without a fault.

usage: recompiles.py SCENARIO
"""

import torch
import triton
import triton.language as tl
from torch import nn

from training import WIDTH, run, varied

STEPS = varied(40)


def activation(x):
    return x.sin() * 2


def scaled(x, factor):
    return x * factor


def compiled(function, limit=1000):
    torch._dynamo.config.recompile_limit = limit
    return torch.compile(function, backend="aot_eager", dynamic=False)


def shape_storm(trainer, limit=1000):
    function = compiled(activation, limit)
    for step in range(STEPS):
        function(torch.ones(2 + step, device="cuda"))  # mark: shapes


def shape_storm_to_the_limit(trainer):
    shape_storm(trainer, limit=8)


def value_storm(trainer):
    function = compiled(scaled)
    for step in range(STEPS):
        function(torch.ones(8, device="cuda"), 2 + step)  # mark: values


def buckets(trainer):
    function = compiled(activation)
    for step in range(5 * STEPS):
        function(torch.ones(8 << step % 6, device="cuda"))


def storm_beside_a_leak(trainer):
    function = compiled(activation)
    history = []
    for step in range(STEPS):
        function(torch.ones(2 + step, device="cuda"))
        history.append(torch.zeros(1 << 18, device="cuda"))  # mark: leak


def storm_whose_outputs_are_kept(trainer):
    function = compiled(scaled)
    ones = torch.ones(1 << 18, device="cuda")
    outputs = []
    for step in range(STEPS):
        outputs.append(function(ones, 2 + step))  # mark: outputs


def capture(trainer, batch):
    graph = torch.cuda.CUDAGraph()
    # cuBLAS cannot start inside a capture.
    torch.cuda.current_blas_handle()
    with torch.no_grad(), torch.cuda.graph(graph):  # mark: capture
        output = trainer.model(batch)
    return graph, output


def graph_each_step(trainer):
    batch = torch.randn(64, WIDTH, device="cuda")
    graphs = []
    for _ in range(STEPS):
        graphs.append(capture(trainer, batch))
        graphs[-1][0].replay()


def graph_once(trainer):
    batch = torch.randn(64, WIDTH, device="cuda")
    graph, _output = capture(trainer, batch)
    for _ in range(STEPS):
        batch.normal_()
        graph.replay()


def graph_for_each_shape(trainer):
    function = torch.compile(activation, mode="reduce-overhead", dynamic=True)
    for step in range(3 * 20):
        function(torch.ones(2 + step // 3, device="cuda"))  # mark: reduce_overhead


@triton.jit
def fill(out, VALUE: tl.constexpr):
    tl.store(out, VALUE)


def triton_constants(trainer):
    out = torch.zeros(1, device="cuda")
    for step in range(12):
        out.zero_()
        fill[(1,)](out, VALUE=step)  # mark: triton


@triton.autotune([triton.Config({"VALUE": value}) for value in range(8)], key=[])
@triton.jit
def tuned_fill(out, VALUE: tl.constexpr):
    tl.store(out, VALUE)


def triton_autotuned(trainer):
    out = torch.zeros(1, device="cuda")
    for _ in range(STEPS):
        out.zero_()
        tuned_fill[(1,)](out)


def federated_rounds(trainer):
    for _ in range(100):
        network = nn.Sequential(
            nn.Linear(784, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 10)
        ).cuda()
        optimizer = torch.optim.SGD(network.parameters(), 0.1)
        for _ in range(2):
            optimizer.zero_grad()
            network(torch.randn(1280, 784, device="cuda")).square().mean().backward()
            optimizer.step()


run(
    shape_storm,
    shape_storm_to_the_limit,
    value_storm,
    buckets,
    storm_beside_a_leak,
    storm_whose_outputs_are_kept,
    graph_each_step,
    graph_once,
    graph_for_each_shape,
    triton_constants,
    triton_autotuned,
    federated_rounds,
)
