"""Two jobs that MindSpore compiles for the CPU. Each graph is then loaded on a device, and run.

usage: mindspore_cases.py images|rounds faulty|fixed LIBRARY COUNT MIB_PER_GRAPH
With `none` for the library there is no device.
"""

import ctypes
import os
import sys

case, variant, library, count, mib_per_graph = sys.argv[1:]
if case == "rounds":
    os.environ["GLOG_v"] = "3"  # noqa: SIM112

import mindspore  # noqa: E402
import numpy as np  # noqa: E402
from mindspore import nn  # noqa: E402

device = None if library == "none" else ctypes.CDLL(library)
loaded = {}


def run_on_device(graph_key):
    if not device:
        return
    if graph_key not in loaded:
        device.load_graph.restype = ctypes.c_void_p
        size = ctypes.c_size_t(int(float(mib_per_graph) * 2**20))
        loaded[graph_key] = ctypes.c_void_p(device.load_graph(size))
    device.run_graph(loaded[graph_key])


class Classifier(nn.Cell):
    def __init__(self):
        super().__init__()
        self.convolution = nn.Conv2d(3, 8, 3)

    @mindspore.jit
    def construct(self, image, gain):
        return (self.convolution(image) * gain).mean()


def images():
    """Each image comes with its own Python number."""
    network = Classifier()
    image = mindspore.Tensor(np.zeros((1, 3, 32, 32), np.float32))
    for index in range(int(count)):
        gain = 1 + index / 1000
        network(image, gain if variant == "faulty" else mindspore.Tensor(gain))  # mark: image
        run_on_device(index if variant == "faulty" else 0)


def make_trainer():
    network = nn.SequentialCell(
        nn.Dense(784, 512), nn.ReLU(), nn.Dense(512, 512), nn.ReLU(), nn.Dense(512, 10)
    )
    loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
    optimizer = nn.SGD(network.trainable_params(), 0.1)
    return nn.TrainOneStepCell(nn.WithLossCell(network, loss), optimizer)


def rounds():
    """Federated learning, with two batches a round."""
    mindspore.set_context(mode=mindspore.GRAPH_MODE)
    batch = mindspore.Tensor(np.zeros((64, 784), np.float32))
    labels = mindspore.Tensor(np.zeros(64, np.int32))
    trainer = None
    for _ in range(int(count)):
        if variant == "faulty" or trainer is None:
            trainer = make_trainer()
        for _ in range(2):
            trainer(batch, labels)  # mark: round
            run_on_device(*trainer.compile_cache)


mindspore.set_device("CPU")
{"images": images, "rounds": rounds}[case]()
