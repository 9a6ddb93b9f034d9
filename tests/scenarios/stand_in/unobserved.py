"""A seeded program that prints all that a tracer inside it could disturb.

usage: unobserved.py cupy|torch SEED
"""

import asyncio
import gc
import random
import signal
import sys
import threading
import time
import weakref

choices = random.Random(int(sys.argv[2]))
kept = []

if sys.argv[1] == "torch":
    import torch

    weight = torch.ones(64, device="cuda", requires_grad=True)

    def array():
        return (weight * 2).sigmoid()

    def figures():
        stats = torch.cuda.memory_stats()
        names = "allocated_bytes.all.current", "allocated_bytes.all.peak", "num_ooms"
        return [stats[name] for name in names]

else:
    import cupy

    array = cupy.ndarray

    def figures():
        return cupy.ndarray.alive


def leak(count=None):
    for _ in range(count or choices.randrange(5, 15)):
        kept.append(array())
        time.sleep(0.001)


def in_threads(*targets):
    threads = [threading.Thread(target=target) for target in targets]
    for thread in threads:
        thread.start()
    leak()
    for thread in threads:
        thread.join()


def builds_tuples():
    """Resizing a tuple fails if anything else refers to it."""
    errors = []

    def build():
        for _ in range(300):
            try:
                tuple(i * i for i in range(1000))
            except SystemError as error:
                errors.append(error)

    in_threads(build, build)
    return errors


def frees_at_once():
    late = []

    def churn():
        for _ in range(20):
            box = Box()
            reference = weakref.ref(box)
            time.sleep(0.001)
            del box
            late.append(reference() is not None)

    in_threads(churn)
    return sum(late)


class Box:
    pass


def handles_signals():
    """A handler raises only in code that is not this program's, of which there should be none."""
    strangers = []

    def handler(_, frame):
        file = frame.f_code.co_filename
        if file.startswith("<vramtrace>") and "_simgpu" not in file:
            strangers.append(frame.f_code.co_name)
            raise TimeoutError

    signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 1e-4, 1e-4)
    leak()
    signal.setitimer(signal.ITIMER_REAL, 0)
    return strangers


def runs_an_event_loop():
    order = []

    async def task(number):
        for _ in range(3):
            mine = array()
            await asyncio.sleep(0)
            time.sleep(0.001)
            order.append(number)
        kept.append(mine)

    async def main():
        await asyncio.gather(*map(task, range(choices.randrange(2, 6))))

    asyncio.run(main())
    return order


def keeps_garbage_until_collected():
    log = []

    class Cycle:
        def __init__(self, number):
            self.number, self.myself, self.array = number, self, array()

        def __del__(self):
            time.sleep(0.001)
            log.append(self.number)

    gc.disable()
    for number in range(choices.randrange(3, 9)):
        weakref.finalize(Cycle(number), log.append, -number)
    leak()
    log.append("collect")
    gc.collect()
    gc.enable()
    return log


def recurses_to_the_limit():
    def down(depth):
        try:
            return down(depth + 1)
        except RecursionError:
            leak(3)
            return depth

    before = sys.getrecursionlimit()
    sys.setrecursionlimit(choices.randrange(40, 90))
    depth = down(0)
    sys.setrecursionlimit(before)
    return depth


def is_asked_nothing():
    asked = []

    class Spy(type):
        def __getattribute__(cls, name):
            asked.append(name)
            return type.__getattribute__(cls, name)

    class Key(metaclass=Spy):
        def __hash__(self):
            return hash("_modules")

        def __eq__(self, other):
            asked.append("==")

    holder = Key()
    holder.table = {Key(): array()}
    asked.clear()
    leak()
    return asked


def leaves_the_collector_alone():
    def state():
        return gc.get_count()[0], gc.get_stats(), len(gc.get_objects()), sys.getrefcount(kept)

    box = Box()
    box.array = array()
    gc.disable()
    state()
    before = state()
    time.sleep(0.02)
    after = state()
    answer = gc.isenabled(), after[0] - before[0], after[1] == before[1], after[2] - before[2]
    gc.enable()
    return answer, after[3], [type(each).__name__ for each in gc.get_referents(box)]


def profiles_its_calls():
    files = set()
    sys.setprofile(lambda frame, *_: files.add(frame.f_code.co_filename.rpartition("/")[2]))
    leak()
    sys.setprofile(None)
    return sorted(files)


PARTS = [
    builds_tuples,
    frees_at_once,
    handles_signals,
    runs_an_event_loop,
    keeps_garbage_until_collected,
    recurses_to_the_limit,
    is_asked_nothing,
    leaves_the_collector_alone,
    profiles_its_calls,
]
leak()
for part in choices.sample(PARTS, len(PARTS)):
    try:
        print(part.__name__, part(), figures())
    except Exception as error:
        print(part.__name__, "raised", repr(error))
