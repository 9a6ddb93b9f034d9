"""Finds the iterators of running loops, and replaces one from a trace function."""

import contextlib
import sys

import iterators


def nested(cell):
    seen = []
    outer, inner = enumerate(range(1)), iter(range(100, 200))
    for _ in outer:
        with contextlib.nullcontext():
            for item in inner:
                seen.append(item)
                frame = sys._getframe()
                assert iterators.iterator_of(frame, 1) is outer
                assert iterators.items_left(iterators.iterator_of(frame, 2)) == 199 - item
    return seen, lambda: cell


def trace(frame, event, _):
    if event == "line" and frame.f_lineno == 14 and frame.f_locals["seen"] == [100]:
        iterator = iterators.iterator_of(frame, 2)
        last = [next(iterator) for _ in range(98)][-1:]
        iterators.replace_iterator(frame, 2, iterators.Resumed(last, None, iterator))
    return trace if frame.f_code is nested.__code__ else None


sys.settrace(trace)
assert nested(0)[0] == [100, 198, 199]
