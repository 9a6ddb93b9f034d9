"""Leaks that are each held in their own way. Those from public bug reports name them.

usage: holders.py SCENARIO
"""

import collections
import dataclasses
import functools
import gc
import itertools
import logging.handlers
import threading
import time

import torch
from torch import nn

from training import WIDTH, run, varied

STEPS = varied(120)


def batch(rows=64):
    return torch.randn(rows, WIDTH, device="cuda")  # mark: batch


def metrics_without_detach(trainer):
    """pnnl/neuromancer 292"""
    history = collections.defaultdict(list)
    for _ in range(STEPS):
        trainer.step()
        history["validation"].append(trainer.loss(512))


def running_loss(trainer):
    """pytorch/pytorch 1840"""
    total = 0
    for _ in range(STEPS):
        trainer.step()
        total += trainer.loss(512)


def running_loss_beside_a_thread(trainer):
    threading.Thread(target=lambda: time.sleep(600), daemon=True).start()
    running_loss(trainer)


def hidden_state(trainer):
    """pytorch/pytorch 2198: a recurrent state that is never detached."""
    cell = nn.Linear(WIDTH, WIDTH).cuda()
    hidden = batch()
    for _ in range(STEPS):
        trainer.step()
        hidden = cell(hidden).tanh()  # mark: hidden_state
        loss = hidden.square().mean()
        loss.item()


class Sample:
    def __init__(self):
        self.image = torch.zeros(1 << 18, device="cuda")  # mark: self_reference
        self.myself = self


def self_reference(trainer):
    """pytorch/pytorch 50185. A large program's full collections are as rare as none."""
    gc.disable()
    for _ in range(STEPS):
        trainer.step()
        Sample()


def cycle_in_a_compiled_step(trainer):
    """pytorch/pytorch 155778: a cycle around a compiled call keeps that step's activations."""
    model = torch.compile(trainer.model, backend="aot_eager")
    model(batch())
    gc.disable()
    for _ in range(STEPS):
        trainer.step()
        context = Context()
        context.output = model(batch(512))  # mark: cycle_in_a_compiled_step
        context.callbacks = [context.finish]


class Context:
    def finish(self):
        del self.output


def backward_hook_with_create_graph(trainer):
    """pytorch/pytorch 82528: gradients that carry a graph, and add up."""
    trainer.model[0].register_full_backward_hook(lambda *_: None)
    for _ in range(STEPS):
        inputs = batch(512).requires_grad_()
        trainer.model(inputs).square().mean().backward(create_graph=True)  # mark: create_graph
        trainer.optimizer.step()


class Offloader(torch.autograd.graph.saved_tensors_hooks):
    def __init__(self):
        self.stash = {}
        super().__init__(self.pack, self.stash.pop)

    def pack(self, tensor):
        key = object()
        self.stash[key] = tensor.detach()
        return key


def saved_tensor_stash(trainer):
    """huggingface/trl 5738: nothing is taken out of the stash where backward never runs."""
    offloader = Offloader()
    for _ in range(STEPS):
        with offloader:
            trainer.step()
            trainer.loss(512)


class Loader:
    __slots__ = ("cached_batches",)

    def __init__(self):
        self.cached_batches = [batch(1024) for _ in range(4)]


class Accelerator:
    def __init__(self):
        self._loaders = []

    def prepare(self, loader):
        self._loaders.append(loader)
        return loader


def loader_each_epoch(trainer):
    """d8ahazard/sd_dreambooth_extension 598"""
    accelerator = Accelerator()
    for _ in range(varied(12)):
        loader = accelerator.prepare(Loader())
        for inputs in loader.cached_batches * 4:
            trainer.model(inputs).sum().backward()
            trainer.update()


class Reporter:
    seen = {}

    def note(self, tensor):
        self.seen[id(tensor)] = tensor


def memory_reporter(trainer):
    """Stonesjtu/pytorch_memlab 17: the reporter's own dict."""
    for _ in range(STEPS):
        trainer.step()
        Reporter().note(batch())


def capture_features(layer):
    features = []
    layer.register_forward_hook(lambda _layer, _inputs, output: features.append(output.detach()))


def forward_hook(trainer):
    """meta-pytorch/opacus 176: a hook gathers activations that nothing takes away."""
    capture_features(trainer.model[1])
    for _ in range(STEPS):
        trainer.step()


def make_logger(tensor):
    return lambda: tensor.mean().item()


def deferred_closures(trainer):
    """Work that is put off until the end, as with lazy logging."""
    pending = []
    for _ in range(STEPS):
        trainer.step()
        pending.append(make_logger(batch()))


def check(trainer):
    logits = trainer.model(batch(512)).detach()
    raise ValueError(logits.shape)


def stored_exceptions(trainer):
    """pytorch/pytorch 27600: an exception holds the frames that it passed."""
    errors = []
    for _ in range(STEPS):
        trainer.step()
        try:
            check(trainer)
        except ValueError as error:
            errors.append(error)


@functools.cache
def attention_mask(length):
    return torch.ones(length, length, device="cuda").tril()  # mark: cached_masks


def cached_masks(trainer):
    """pmj110119/RenderOcc 16, with no limit: a cache of tensors by their shape."""
    for step in range(STEPS):
        trainer.step()
        attention_mask(128 + step)


def logged_tensors(trainer):
    """A handler that buffers its records keeps their arguments."""
    logging.getLogger("train").addHandler(logging.handlers.BufferingHandler(10**6))
    for _ in range(STEPS):
        trainer.step()
        logging.getLogger("train").warning("batch %s", batch())


@dataclasses.dataclass
class State:
    value: torch.Tensor
    previous: "State | None"


def linked_states(trainer):
    """Each state of a search or a rollout points to the one before."""
    state = None
    for _ in range(STEPS):
        trainer.step()
        state = State(batch(), state)


def cycled_loader(trainer):
    """bytedance/UNO 64: itertools.cycle keeps every batch of its first pass."""
    batches = itertools.cycle(batch() for _ in range(10**6))
    for _ in range(STEPS):
        trainer.model(next(batches)).sum().backward()
        trainer.update()


class Hooked(nn.Linear):
    def __init__(self):
        super().__init__(WIDTH, WIDTH)
        self.register_forward_hook(lambda *_: self.weight.norm())


def hook_that_refers_to_its_layer():
    """pytorch/pytorch 46386"""
    gc.disable()
    for _ in range(STEPS):
        Hooked().cuda()  # mark: hooked


class Centered(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.zeros(WIDTH))

    def forward(self, inputs):
        self.mean = 0.9 * self.mean + 0.1 * inputs.square().mean(0)
        return inputs


def running_statistics(trainer):
    """pytorch/pytorch 20275: a buffer that is updated from values that carry a graph."""
    trainer.model.insert(2, Centered().cuda())
    for _ in range(STEPS):
        trainer.step(512)


def swelling_queue(trainer):
    """A queue of features with no limit."""
    trainer.queue = batch()
    for _ in range(STEPS):
        trainer.step()
        trainer.queue = torch.cat([trainer.queue, batch(1)])  # mark: swelling_queue


def losses_on_the_host(trainer):
    """A copy on the host still carries its graph."""
    losses = []
    for _ in range(STEPS):
        trainer.step()
        losses.append(trainer.loss(512).cpu())


class Gate(torch.autograd.Function):
    @staticmethod
    def forward(ctx, inputs):
        ctx.save_for_backward(inputs.sigmoid())
        ctx.mask = inputs.sign()
        return inputs.sum()


def custom_function(trainer):
    """What a Function keeps for its backward pass, in both ways."""
    total = 0
    for _ in range(STEPS):
        trainer.step()
        total = total + Gate.apply(batch(512) + trainer.model[0].bias)


def serve(trainer):
    sessions = {}
    for request in range(STEPS):
        trainer.step()
        sessions[request] = batch()
        time.sleep(0.002)


def worker_thread(trainer):
    """A server: its main thread only waits, and the holder is gone by the time it goes on."""
    thread = threading.Thread(target=serve, args=(trainer,))
    thread.start()
    thread.join()


def end_of_a_long_dict(trainer):
    """Nothing in its first 200,000 items leads to a tensor."""
    cache = {key: [] for key in range(200_000)}
    for step in range(STEPS):
        trainer.step()
        cache[-1 - step] = batch()


def make_huge_heap():
    """More objects than a scan has the memory to walk, with no part that it can skip."""
    global chain
    gc.disable()
    chain = None
    for _ in range(3_000_000):
        chain = [chain]


def cycle_beside_a_huge_heap(trainer):
    make_huge_heap()
    self_reference(trainer)


def live_tensors_that_garbage_refers_to(trainer):
    """The scan never gets as far as their holder, a library's module."""
    logging.kept = []
    make_huge_heap()
    for _ in range(STEPS):
        trainer.step()
        logging.kept.append([batch(512)])
        cycle = [logging.kept, logging.kept[-1]]
        cycle.append(cycle)
        del cycle


run(
    metrics_without_detach,
    running_loss,
    running_loss_beside_a_thread,
    hidden_state,
    self_reference,
    cycle_in_a_compiled_step,
    backward_hook_with_create_graph,
    saved_tensor_stash,
    loader_each_epoch,
    memory_reporter,
    forward_hook,
    deferred_closures,
    stored_exceptions,
    cached_masks,
    logged_tensors,
    linked_states,
    cycled_loader,
    hook_that_refers_to_its_layer,
    running_statistics,
    swelling_queue,
    losses_on_the_host,
    custom_function,
    worker_thread,
    end_of_a_long_dict,
    cycle_beside_a_huge_heap,
    live_tensors_that_garbage_refers_to,
)
