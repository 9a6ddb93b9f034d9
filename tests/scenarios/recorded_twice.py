"""A leak that PyTorch records too, as snapshot.pickle or profile.json. It prints PyTorch's figures.

usage: recorded_twice.py SCENARIO
"""

import json

import torch
from torch import profiler

from training import run


def keep(kept):  # mark: keep
    kept.append(torch.ones(300_000, device="cuda"))  # mark: kept


def train(trainer, after_step):
    trainer.kept = []
    for step in range(40):
        trainer.step(rows=64 + 300 * (step % 3))
        keep(trainer.kept)
        after_step()
    figures = {
        "peak_allocated": torch.cuda.max_memory_allocated(),
        "final_allocated": torch.cuda.memory_allocated(),
        "peak_reserved": torch.cuda.max_memory_reserved(),
        "final_reserved": torch.cuda.memory_reserved(),
    }
    print(json.dumps(figures))


def history(trainer, **options):
    torch.cuda.memory._record_memory_history(stacks="python", **options)
    train(trainer, lambda: None)
    torch.cuda.memory._dump_snapshot("snapshot.pickle")


def annotated_history(trainer):
    """With the entries that PyTorch 2.16 has added."""
    torch.cuda.memory._record_memory_history(stacks="python", record_pinned_host_memory=True)
    trainer.pinned = torch.empty(1 << 20, pin_memory=True)
    train(trainer, lambda: torch.cuda.memory._annotate_tensor(trainer.kept[-1], "kept"))
    torch.cuda.memory._dump_snapshot("snapshot.pickle")
    snapshot = torch.cuda.memory._snapshot()
    assert snapshot["host_segments"]
    assert any(entry["action"] == "annotate" for entry in snapshot["device_traces"][0])


def wrapped_history(trainer):
    """With a private pool, and a cache that is emptied."""
    trainer.pool = torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(trainer.pool):
        trainer.private = torch.ones(1 << 20, device="cuda")
    torch.cuda.memory._record_memory_history(stacks="python", max_entries=2500)
    train(trainer, torch.cuda.empty_cache)
    torch.cuda.memory._dump_snapshot("snapshot.pickle")


def dies_after_wrapping(trainer):
    torch.cuda.memory._record_memory_history(stacks="python", max_entries=150)
    kept = []
    try:
        while True:
            trainer.step()
            kept.append(torch.ones(1 << 24, device="cuda"))  # mark: older
    except torch.OutOfMemoryError:
        torch.cuda.memory._dump_snapshot("snapshot.pickle")


def profile(trainer):
    with profiler.profile(profile_memory=True, with_stack=True) as recording:
        train(trainer, recording.step)
    recording.export_chrome_trace("profile.json")


def timeline(trainer):
    with profiler.profile(profile_memory=True, with_stack=True, record_shapes=True) as recording:
        train(trainer, lambda: None)
    recording.export_memory_timeline("timeline.raw.json.gz", "cuda:0")
    recording.export_memory_timeline("timeline.json", "cuda:0")


run(history, annotated_history, wrapped_history, dies_after_wrapping, profile, timeline)
