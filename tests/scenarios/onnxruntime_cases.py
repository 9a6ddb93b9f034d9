"""usage: onnxruntime_cases.py sessions|shapes|fixed"""

import sys

import numpy as np
import onnxruntime

WIDTH = 1024
FLOAT = 1


def number(value):
    return bytes([value & 127 | 128]) + number(value >> 7) if value > 127 else bytes([value])


def message(*fields):
    """Protocol buffers, so that no other package is needed. A field is its number and value."""
    encoded = b""
    for key, value in fields:
        if isinstance(value, int):
            encoded += number(key << 3) + number(value)
        else:
            encoded += number(key << 3 | 2) + number(len(value)) + value
    return encoded


def rows_called(name):
    shape = message((1, message((2, b"rows"))), (1, message((1, WIDTH))))
    return message((1, name), (2, message((1, message((1, FLOAT), (2, shape))))))


weights = message((1, WIDTH), (1, WIDTH), (2, FLOAT), (8, b"w"), (9, bytes(4 * WIDTH * WIDTH)))
product = message((1, b"x"), (1, b"w"), (2, b"y"), (4, b"MatMul"))
graph = message(
    (1, product), (2, b"graph"), (5, weights), (11, rows_called(b"x")), (12, rows_called(b"y"))
)
model = message((1, 8), (7, graph), (8, message((2, 17))))

case = sys.argv[1]
providers = [("CUDAExecutionProvider", {"arena_extend_strategy": "kSameAsRequested"})]
sessions = []
for step in range(30):
    if case == "sessions" or not sessions:
        sessions.append(onnxruntime.InferenceSession(model, providers=providers))  # mark: session
    x = np.ones((512 + 64 * step if case == "shapes" else 512 + 64 * (step % 2), WIDTH), np.float32)
    sessions[-1].run(None, {"x": x})  # mark: run
