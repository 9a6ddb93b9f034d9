"""The same training loop in each framework. It prints the framework's own totals as it ends.

usage: pool_jobs.py FRAMEWORK leaks|fixed|runs_out
"""

import json
import os
import sys

import numpy as np

STEPS = 40
case = sys.argv[2]
batch = np.ones((256, 256), np.float32)
history = []


def keep(result):
    if case != "fixed":
        history.append(result)


def with_tensorflow():
    import tensorflow as tf

    weights = tf.Variable(batch)
    rows = 1 << (18 if case == "runs_out" else 8)

    @tf.function
    def predict(x):
        return tf.tile(tf.nn.relu(x @ weights), [rows // 256, 1], name="spread") + 1

    for _ in range(STEPS):
        x = tf.constant(batch)
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(x @ weights)
        weights.assign_sub(tape.gradient(loss, weights))
        result = predict(x)  # mark: tensorflow
        keep(result)
    own = tf.config.experimental.get_memory_info("GPU:0")
    return own["peak"], own["current"], locals()


def with_jax():
    import jax

    rows = 1 << (18 if case == "runs_out" else 8)
    update = jax.jit(lambda weights, x: weights - jax.grad(lambda w: (x * w).sum())(weights))
    predict = jax.jit(lambda weights, x: jax.numpy.tile(x * weights, (rows // 256, 1)))
    weights = jax.device_put(batch)
    for _ in range(STEPS):
        x = jax.device_put(batch)
        weights = update(weights, x)
        result = predict(weights, x)  # mark: jax
        keep(result.block_until_ready())
    own = jax.devices()[0].memory_stats()
    return own["peak_bytes_in_use"], own["bytes_in_use"], locals()


def with_paddle():
    import paddle

    network = paddle.nn.Linear(256, 256)
    optimizer = paddle.optimizer.SGD(parameters=network.parameters())
    for _ in range(STEPS):
        x = paddle.to_tensor(batch)
        network(x).sum().backward()
        optimizer.step()
        optimizer.clear_grad()
        result = paddle.tanh(x)  # mark: paddle
        keep(result)
    core = paddle.base.core
    own = core.host_memory_stat_peak_value, core.host_memory_stat_current_value
    if paddle.get_device() != "cpu":
        own = core.device_memory_stat_peak_value, core.device_memory_stat_current_value
    return own[0]("Allocated", 0), own[1]("Allocated", 0), locals()


def with_megengine():
    import megengine
    from megengine import autodiff, functional, module, optimizer

    megengine.set_default_device("gpu0" if os.path.exists("/dev/nvidiactl") else "cpu0")
    network = module.Linear(256, 256)
    gradients = autodiff.GradManager().attach(network.parameters())
    descent = optimizer.SGD(network.parameters(), lr=0.01)
    for _ in range(STEPS):
        x = megengine.tensor(batch)
        with gradients:
            gradients.backward(network(x).sum())
        descent.step().clear_grad()
        result = functional.tanh(x)  # mark: megengine
        keep(result)
    result.numpy()
    return None, None, locals()


def with_mindspore():
    import mindspore

    # Not a layer: on the CPU, an operator never frees its scalar arguments.
    weights = mindspore.Tensor(batch)
    for _ in range(STEPS):
        x = mindspore.ops.mul(mindspore.Tensor(batch), weights)
        result = mindspore.ops.tanh(x)  # mark: mindspore
        keep(result)
        total = mindspore.ops.mul(x, x)
    total.asnumpy()
    return None, None, locals()


peak, final, variables = globals()["with_" + sys.argv[1]]()
print(json.dumps({"peak_allocated": peak, "final_allocated": final}))
