"""Leaks arrays among objects that a careless search would disturb, and prints what it then finds.

usage: leaks.py attribute|closure|generator|exception|garbage
"""

import gc
import sys
import time

import cupy

touched = []


class Wary:
    """Notes whatever is asked of it."""

    def __init__(self):
        self.items = []

    def __getattribute__(self, name):
        if sys._getframe(1).f_globals is not globals():
            touched.append(name)
        return object.__getattribute__(self, name)

    def __eq__(self, other):
        touched.append("==")

    __hash__ = None


def gatherer():
    kept = []
    return lambda array: kept.append(array)


def receiver():
    received = []
    while True:
        received.append((yield))


def raiser(array):
    raise ValueError


def work(case):
    wary, gather, generator, errors = Wary(), gatherer(), receiver(), []
    next(generator)
    for _ in range(200):
        scratch = cupy.ndarray()
        array = cupy.ndarray()
        if case == "closure":
            gather(array)
        elif case == "generator":
            generator.send(array)
        elif case == "exception":
            try:
                raiser(array)
            except ValueError as error:
                errors.append(error)
        elif case == "garbage":
            cycle = Wary()
            cycle.items += [array, cycle]
        else:
            wary.items.append(array)
        del scratch
    print(f"alive {cupy.ndarray.alive}, touched {touched}, collecting {gc.isenabled()}")


# By injection alone, the helper sees only a little later that the import is over.
while cupy.cuda.compiler._compile_module_with_cache is len:
    time.sleep(0.01)
if sys.argv[1] == "garbage":
    gc.disable()
work(sys.argv[1])
