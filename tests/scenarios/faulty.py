"""Programs with one fault each. A comment marks the line that the report should name.

usage: faulty.py SCENARIO
"""

import ctypes
import runpy
import threading

import torch

from training import MIB, WIDTH, run, varied


def block(size):
    return torch.zeros(size, dtype=torch.uint8, device="cuda")  # mark: block


def tiny_beside_churn(trainer):
    kept = []
    for _ in range(varied(200)):
        scratch = [block(256 * MIB) for _ in range(4)]
        trainer.step()
        kept.append(block(512))
        del scratch


def starts_half_way(trainer):
    kept = []
    for _ in range(varied(150)):
        trainer.step()
    for _ in range(varied(150)):
        trainer.step()
        kept.append(torch.ones(MIB // 4, device="cuda"))  # mark: starts_half_way


def once_an_epoch(trainer):
    kept = []
    for _ in range(8):
        kept.append(torch.ones(MIB, device="cuda"))  # mark: once_an_epoch
        for _ in range(varied(32)):
            trainer.step()


def inference_with_gradients(trainer):
    outputs = []
    for _ in range(varied(120)):
        batch = torch.randn(64, WIDTH, device="cuda")
        outputs.append(trainer.model(batch.repeat(4, 1)))  # mark: inference_with_gradients


def with_a_hand_written_update(trainer):
    losses = []
    for _ in range(varied(100)):
        loss = trainer.model[0].bias.sum()  # mark: with_a_hand_written_update
        loss.backward()
        losses.append(loss.detach())
        for parameter in trainer.model.parameters():
            change = torch.randn_like(parameter).mul(0.1).clamp(-1, 1)
            parameter.data.sub_(change)


def in_the_final_evaluation(trainer):
    for _ in range(varied(100)):
        trainer.step()
    trainer.scores = []
    for _ in range(varied(100)):
        trainer.scores.append(trainer.loss())


def in_backward(trainer):
    gradients = []
    trainer.model[0].weight.register_hook(gradients.append)
    for _ in range(varied(100)):
        trainer.loss().backward()  # mark: in_backward
        trainer.update()


def growing_history(trainer):
    history = torch.zeros(0, device="cuda")
    for _ in range(varied(100)):
        trainer.step()
        history = torch.cat([history, torch.ones(1024, device="cuda")])  # mark: growing_history


def fft_plans(trainer):
    for step in range(varied(100)):
        trainer.step()
        torch.fft.rfft(torch.ones(1000 + step, device="cuda"))  # mark: fft_plans


def solve():
    torch.ones(1, device="cuda")
    handle = ctypes.byref(ctypes.c_void_p())
    ctypes.CDLL(None).cublasCreate_v2(handle)  # mark: handle_for_each_thread


def handle_for_each_thread(trainer):
    """arrayfire/arrayfire 3286"""
    for _ in range(varied(60)):
        trainer.step()
        worker = threading.Thread(target=solve)
        worker.start()
        worker.join()


def marked_by_nvtx(trainer):
    kept = []
    for step in range(varied(40)):
        with torch.cuda.nvtx.range(f"step {step}"):
            trainer.step()
            trainer.step()
            kept.append(torch.ones(MIB // 4, device="cuda"))  # mark: marked_by_nvtx


def on_the_second_device(trainer):
    kept = []
    for _ in range(varied(60)):
        trainer.step()
        kept.append(torch.ones(MIB // 4, device="cuda:1"))  # mark: on_the_second_device


def beside_the_profiler(trainer):
    kept = []
    for step in range(varied(60)):
        if step == 20:
            with torch.profiler.profile(profile_memory=True) as profile:
                trainer.loss()
        trainer.step()
        kept.append(torch.ones(MIB // 4, device="cuda"))  # mark: beside_the_profiler
    on_device = sum(event.device_type.name == "CUDA" for event in profile.events())
    print(f"profiler_events {len(profile.events())}\nprofiler_kernels {on_device}")


def last_script_of_a_sweep():
    kept = []
    for name in "abcd":
        with open(f"sweep_{name}.py", "w") as script:
            script.write("for _ in range(200):\n    keep(torch.zeros(1024, device='cuda'))\n")
        runpy.run_path(script.name, {"torch": torch, "keep": kept.append if name == "d" else id})


def with_data_loader_workers(trainer):
    kept = []
    data = torch.utils.data.TensorDataset(torch.randn(240, WIDTH))
    for _ in range(2):
        for (batch,) in torch.utils.data.DataLoader(data, 8, num_workers=2, pin_memory=True):
            trainer.step()
            kept.append(batch.cuda())  # mark: with_data_loader_workers


def one_step_too_large(trainer):
    half_the_card = torch.cuda.mem_get_info()[1] // 2
    for _ in range(varied(20)):
        trainer.step()
    first = torch.empty(half_the_card + MIB, dtype=torch.uint8, device="cuda")  # mark: too_large
    first[:-MIB].clone()


run(
    tiny_beside_churn,
    starts_half_way,
    once_an_epoch,
    inference_with_gradients,
    in_the_final_evaluation,
    in_backward,
    with_a_hand_written_update,
    growing_history,
    fft_plans,
    handle_for_each_thread,
    marked_by_nvtx,
    on_the_second_device,
    beside_the_profiler,
    last_script_of_a_sweep,
    with_data_loader_workers,
    one_step_too_large,
)
