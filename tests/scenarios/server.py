"""usage: server.py serves|leaks|trains, on a card of 4 GiB"""

import sys

import torch

import calm_exit  # noqa: F401
from stand_ins.vllm.v1.worker.gpu_worker import Worker

case = sys.argv[1]
worker = Worker()
worker.load_model()
worker.execute_model(256)
worker.initialize_kv_cache(2400)
worker.capture_model()
answers = []
for request in range(60):
    answer = worker.execute_model(16 + request % 7) + 1  # mark: answer
    if case == "leaks":
        answers.append(answer)
if case == "trains":
    model = torch.nn.Sequential(*(torch.nn.Linear(4096, 4096, device="cuda") for _ in range(10)))
    model(torch.ones(8, 4096, device="cuda")).sum().backward()
