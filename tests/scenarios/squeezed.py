"""Programs that leak nothing, and are short of memory or waste it. Each ends by printing the peak
of what PyTorch reserved.

usage: squeezed.py SCENARIO
"""

import io
import random
import threading

import torch
from torch import nn

from training import MIB, WIDTH, run, varied


def block(size):
    return torch.empty(size, dtype=torch.uint8, device="cuda")


def warm_up(trainer):
    for _ in range(varied(20)):
        trainer.step()
    return torch.cuda.mem_get_info()[0]


def pinned_segments(trainer):
    """Small results are carved out of the segments that a large phase has left."""
    share = warm_up(trainer) // 9
    scratch = [block(share) for _ in range(8)]
    results = []
    for index in range(len(scratch)):
        scratch[index] = None
        results.append(torch.ones(3 * MIB, device="cuda"))  # mark: pinned_segments
        scratch[index] = block(share - 16 * MIB)
    del scratch
    block(3 * share)


def growing_buffer(trainer):
    """pytorch/pytorch 105064: no cached block ever fits again."""
    growth = varied(2) * MIB
    for step in range(varied(60)):
        trainer.step()
        torch.empty(20 * MIB + step * growth, dtype=torch.uint8, device="cuda")  # mark: buffer


def growing_images(trainer):
    """A curriculum, with its evaluation on a second stream and a cache that is emptied once."""
    layers = [nn.Conv2d(8, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.Conv2d(8, 8, 3)]
    network = nn.Sequential(*layers).cuda()
    optimizer = torch.optim.Adam(network.parameters())
    side, rows = torch.cuda.Stream(), random.Random(2)
    for step in range(varied(50)):
        images = torch.empty(rows.randint(7, 8), 8, 200 + 9 * step, 300, device="cuda")
        network(images).mean().backward()  # mark: growing_images
        optimizer.step()
        optimizer.zero_grad()
        with torch.cuda.stream(side), torch.no_grad():
            network(images[:3])
        del images
        if step == 3:
            torch.cuda.empty_cache()


def retry(trainer):
    """The pool empties its cache, and then the request fits."""
    free = warm_up(trainer)
    block(free // 2)
    block(free * 2 // 3)
    warm_up(trainer)


def needs_two_gibibytes(trainer):
    warm_up(trainer)
    trainer.buffers = [block(1024 * MIB), block(1024 * MIB)]


def capped(trainer):
    torch.cuda.set_per_process_memory_fraction(0.1)
    block(warm_up(trainer) // 2)


def large_batch(trainer):
    trainer.step(warm_up(trainer) // (WIDTH * 4) * 2 // 5)


class Deep(nn.Module):
    def __init__(self):
        super().__init__()
        self.linears = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(varied(48)))
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in self.linears)

    def forward(self, x):
        for linear, norm in zip(self.linears, self.norms, strict=True):
            y = norm(x)
            x = x + linear(y).relu()  # mark: deep
        return x


def train_deep(rows, steps):
    model = Deep().cuda()
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(steps):
        model(torch.zeros(rows, WIDTH, device="cuda")).sum().backward()
        optimizer.step()


def first_pass_through_many_layers():
    train_deep(torch.cuda.mem_get_info()[0] // (WIDTH * 4) // 80, 10)


def two_passes_through_many_layers():
    train_deep(64, 2)


def stops_after_loading():
    nn.Sequential(*(nn.Linear(256, 256) for _ in range(100))).cuda()
    torch.ones(8, device="cuda").cumsum(0)


def large_model():
    count = torch.cuda.mem_get_info()[0] // (60 * MIB)
    nn.Sequential(*(nn.Linear(4096, 4096, device="cuda") for _ in range(count)))  # mark: weights


def train_on_the_second_device():
    model = nn.Linear(WIDTH, WIDTH, device="cuda:1")
    optimizer = torch.optim.SGD(model.parameters())
    for _ in range(varied(30)):
        model(torch.randn(64, WIDTH, device="cuda:1")).sum().backward()
        optimizer.step()


def checkpoint_on_the_first_device():
    """pytorch/pytorch 23138: the checkpoint remembers where it was saved from."""
    file = io.BytesIO()
    torch.save(torch.zeros(WIDTH, WIDTH), file)
    file.seek(0)
    torch.cuda.set_device(1)
    torch.load(file, map_location="cuda:0")  # mark: checkpoint
    train_on_the_second_device()


def fetch():
    torch.zeros(WIDTH).pin_memory().cuda()  # mark: loader_thread


def loader_thread_with_no_device():
    """libffcv/ffcv 190: a new thread starts on device 0."""
    torch.cuda.set_device(1)
    loader = threading.Thread(target=fetch)
    loader.start()
    loader.join()
    train_on_the_second_device()


def no_room_for_cublas():
    x = torch.ones(64, 64, device="cuda")
    filler = torch.empty(torch.cuda.mem_get_info()[0] - 6 * MIB, dtype=torch.uint8, device="cuda")
    (x @ x).add_(filler[0])  # mark: cublas


def stream_for_each_epoch(trainer):
    for _ in range(16):
        side = torch.cuda.Stream()  # mark: stream
        for _ in range(5):
            with torch.cuda.stream(side):
                torch.ones(16 * MIB, device="cuda")
            trainer.step()


def slices_of_large_outputs():
    firsts = []
    for _ in range(60):
        firsts.append(torch.ones(4096, 256, device="cuda").relu()[0])


def calls_before_each_update(counts, has_graph=True):
    layers = [nn.Sequential(nn.Linear(256, 256), nn.Tanh()) for _ in range(3)]
    model = nn.Sequential(*layers).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    batch = torch.ones(8192, 256, device="cuda")
    for count in counts:
        with torch.set_grad_enabled(has_graph):
            outputs = [model(batch) for _ in range(count)]  # mark: calls
        sum(output.sum() for output in outputs).backward()
        optimizer.step()


def many_calls_in_a_later_step():
    calls_before_each_update([3, 5, 4, 3, 5, 4, 4, 500])


def many_calls_in_the_first_step():
    calls_before_each_update([500])


def many_calls_with_no_graph():
    calls_before_each_update([500], has_graph=False)


def only_calls_a_sequential():
    model = nn.Sequential(*(nn.Linear(512, 512) for _ in range(3))).cuda()
    batch = torch.randn(512, 512, device="cuda")
    with torch.no_grad():
        return [model(batch) for _ in range(200)]


run(
    only_calls_a_sequential,
    many_calls_in_a_later_step,
    many_calls_in_the_first_step,
    many_calls_with_no_graph,
    no_room_for_cublas,
    stream_for_each_epoch,
    slices_of_large_outputs,
    pinned_segments,
    growing_buffer,
    growing_images,
    retry,
    needs_two_gibibytes,
    capped,
    large_batch,
    first_pass_through_many_layers,
    two_passes_through_many_layers,
    stops_after_loading,
    large_model,
    checkpoint_on_the_first_device,
    loader_thread_with_no_device,
)
print(torch.cuda.max_memory_reserved())
