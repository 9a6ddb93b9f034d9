"""usage: tensorflow_cases.py shapes|values|rebuilt|keras"""

import sys

import numpy as np
import tensorflow as tf


def scale(x, factor):
    return x * factor


def train_with_keras():
    layers = tf.keras.layers
    model = tf.keras.Sequential([layers.Dense(256, activation="relu"), layers.Dense(1)])
    model.compile("adam", "mse", jit_compile=False)
    x = np.ones((256, 64), np.float32)
    model.fit(x, x[:, :1], batch_size=32, epochs=8, validation_split=0.25, verbose=0)


case = sys.argv[1]
compiled = tf.function(scale)
for step in range(0 if case == "keras" else 20):
    if case == "rebuilt":
        compiled = tf.function(scale)
    x = tf.ones(1 + step if case == "shapes" else 8)
    compiled(x, step if case == "values" else 2)  # mark: call
if case == "keras":
    train_with_keras()
