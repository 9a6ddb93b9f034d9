"""usage: paddle_cases.py shapes|rebuilt|fixed source|bytecode"""

import sys

import paddle

case = sys.argv[1]


class Network(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.linear = paddle.nn.Linear(8, 8)

    def forward(self, x):
        return self.linear(x).sum()


network = None
for step in range(12):
    if case == "rebuilt" or network is None:
        network = paddle.jit.to_static(Network(), full_graph=sys.argv[2] == "source")
    network(paddle.ones([2 + step if case == "shapes" else 2, 8]))  # mark: call
