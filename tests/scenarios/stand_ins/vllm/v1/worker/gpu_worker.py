"""An engine with the file and function names of vLLM's worker, and its order of start-up."""

import torch

LAYERS = 12
MIB = 1 << 20


class Worker:
    cache = ()

    def load_model(self):
        self.weights = [torch.empty(2048, 2048, device="cuda") for _ in range(LAYERS)]

    def initialize_kv_cache(self, mebibytes):
        size = mebibytes * MIB // LAYERS
        self.cache = [torch.zeros(size, dtype=torch.uint8, device="cuda") for _ in range(LAYERS)]

    def execute_model(self, tokens):
        x = torch.ones(tokens, 2048, device="cuda")
        for weight in self.weights:
            x = x @ weight
        # A request touches few of the cache's blocks.
        for layer in self.cache:
            layer[:tokens].add_(1)
        return x

    def capture_model(self):
        self.graphs, self.outputs = [], []
        pool = torch.cuda.graph_pool_handle()
        for tokens in range(256, 0, -8):
            self.graphs.append(torch.cuda.CUDAGraph())
            with torch.cuda.graph(self.graphs[-1], pool=pool):
                self.outputs.append(self.execute_model(tokens))
