"""usage: megengine_cases.py rebuilt|fixed|dropout|argmax"""

import sys

import megengine
import numpy as np
from megengine import autodiff, functional, module, optimizer


def double(x):
    return x * 2


def traces():
    traced = None
    for _ in range(20):
        if case == "rebuilt" or traced is None:
            traced = megengine.jit.trace(double)
        for _ in range(2):
            traced(megengine.tensor(np.ones(8, np.float32))).numpy()  # mark: call


def lenet():
    """With two dropout layers, run eagerly; or traced, with argmax outside the trace."""
    features = module.Sequential(module.Conv2d(1, 6, 5), module.ReLU(), module.MaxPool2d(2, 2))
    head = [
        module.Dropout(0.25),
        module.Linear(864, 84),
        module.Dropout(0.5),
        module.Linear(84, 10),
    ]
    network = module.Sequential(features, module.Sequential(*head))
    gradients = autodiff.GradManager().attach(network.parameters())
    descent = optimizer.SGD(network.parameters(), lr=0.01)

    def train(images, labels):
        with gradients:
            logits = network[1](functional.flatten(features(images), 1))
            gradients.backward(functional.nn.cross_entropy(logits, labels))
        descent.step().clear_grad()
        return logits

    step = megengine.jit.trace(train) if case == "argmax" else train
    for _ in range(40):
        images = megengine.tensor(np.ones((16, 1, 28, 28), np.float32))
        logits = step(images, megengine.tensor(np.ones(16, np.int32)))
        functional.argmax(logits, 1).numpy()


case = sys.argv[1]
megengine.set_default_device("cpu0")
(lenet if case in ("dropout", "argmax") else traces)()
