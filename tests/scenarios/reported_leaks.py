"""Memory that grows, each program after a public report. Its docstring names the report."""

import random

import torch
from torch import nn

from building_blocks import convolutions, images, mlp, update
from training import run


def summed_likelihood():
    """pytorch/pytorch 1840. The backward pass frees what the graph saved, so only the host grows."""
    lstm = nn.LSTM(64, 128, batch_first=True).cuda()
    tags = nn.Linear(128, 12).cuda()
    optimizer = torch.optim.SGD([*lstm.parameters(), *tags.parameters()], lr=0.01)
    total = 0
    for _ in range(120):
        words = torch.randn(1, random.randint(5, 40), 64, device="cuda")
        likelihood = tags(lstm(words)[0]).logsumexp(-1).sum()
        update(optimizer, likelihood)
        total += likelihood


def averaged_metric():
    """horovod/horovod 641"""

    class Metric:
        def __init__(self):
            self.sum = torch.tensor(0.0)

    network, metric = convolutions(16, 2), Metric()
    network.eval()
    for _ in range(60):
        loss = network(images(8, 64)).square().mean()  # mark: averaged
        metric.sum += loss.cpu()


def gradient_of_gradient():
    """pytorch/pytorch 1346"""
    x = torch.randn(512, 512, device="cuda", requires_grad=True)
    for _ in range(80):
        z = x**2 + 3 * x
        z.backward(torch.ones_like(x).requires_grad_(), create_graph=True)  # mark: gradient


def importance_weights():
    """lxuechen/BDMC 3"""
    decoder = mlp(256, 3)
    latent = torch.randn(512, 256, device="cuda")
    log_weight = torch.zeros(512, device="cuda")
    for _ in range(100):
        log_weight += decoder(latent).sum(1) * 0.01  # mark: importance
        latent = latent + 0.1 * torch.randn_like(latent)


class ClassActivationMap:
    def __init__(self, network, layer):
        self.network = network
        self.activations = []
        layer.register_forward_hook(lambda _, __, output: self.activations.append(output))

    def __call__(self, batch, **options):
        self.activations = []
        score = self.network(batch)[:, 0].sum()  # mark: map
        (gradient,) = torch.autograd.grad(score, self.activations[0], **options)  # mark: map
        return (gradient * self.activations[0]).sum(1)  # mark: map


def map_made_each_image():
    """jacobgil/pytorch-grad-cam 132"""
    network = convolutions(32, 3)
    for _ in range(25):
        ClassActivationMap(network, network[2])(images(4, 64)).detach().cpu()


def maps_kept_with_their_graph():
    """pooya-mohammadi/yolov5-gradcam 27"""
    network = convolutions(32, 3)
    explain = ClassActivationMap(network, network[2])
    maps = []
    for _ in range(40):
        maps.append(explain(images(1, 128), retain_graph=True))


def guided_backpropagation():
    """utkuozbulak/pytorch-cnn-visualizations 53"""
    network, outputs = convolutions(32, 4), []
    for layer in network.modules():
        if isinstance(layer, nn.ReLU):
            layer.register_forward_hook(lambda _, __, output: outputs.append(output))
    for _ in range(30):
        frame = images(1, 112).requires_grad_()
        network.zero_grad()
        network(frame)[0, 3].backward()  # mark: guided


def hook_left_during_prediction():
    """microsoft/tensorwatch 73"""
    network, seen = convolutions(32, 3), {"activations": []}
    network[2].register_forward_hook(lambda _, __, output: seen["activations"].append(output))
    network(images(1, 96)).sum().backward()
    with torch.no_grad():
        for _ in range(200):
            network(images(1, 96)).softmax(1).cpu()  # mark: prediction


def replay_buffer():
    """facebookresearch/Pearl 72"""
    network, buffer = mlp(256, 2, 8), []
    optimizer = torch.optim.AdamW(network.parameters())
    for _ in range(12):
        for _ in range(random.randint(10, 30)):
            state = torch.randn(1, 256).cuda()
            actions = torch.eye(256).cuda()  # mark: replay
            with torch.no_grad():
                network(state)
            buffer.append((state, actions))
        batch = torch.cat([state for state, _ in random.sample(buffer, 8)])
        update(optimizer, network(batch).square().mean())


def cache_by_resolution():
    """fblissjr/ComfyUI-QwenImageWanBridge 12"""
    network, cache = mlp(128, 3), {}
    with torch.no_grad():
        for _ in range(60):
            size = random.randint(40, 90), random.randint(40, 90)
            for _ in range(5):
                if size not in cache:
                    cache[size] = torch.ones(size[0] * size[1], 128, device="cuda")  # mark: cache
                network(torch.randn(size[0] * size[1], 128, device="cuda") * cache[size])


def graph_for_each_position():
    """flashrt-project/FlashRT 16"""
    network, graphs = mlp(512, 2), {}
    keys = torch.zeros(4096, 512, device="cuda")
    with torch.no_grad():
        network(keys[:1])
        for request in range(12):
            for position in range(20 * request + 1, 20 * request + 9):
                if position not in graphs:
                    graphs[position] = torch.cuda.CUDAGraph()
                    with torch.cuda.graph(graphs[position]):  # mark: position
                        network(keys[:position])
                graphs[position].replay()


def model_for_each_fold():
    """tensorflow/tensorflow 33995"""
    trained = []
    for _ in range(6):
        network = mlp(2048, 6)  # mark: fold
        optimizer = torch.optim.Adam(network.parameters())
        for _ in range(12):
            update(optimizer, network(torch.randn(32, 2048, device="cuda")).mean())  # mark: fold
        trained.append((network, optimizer))


def predictions_of_each_fold():
    """neptune-ai/open-solution-salt-identification 82"""
    predictions = []
    for _ in range(4):
        network = convolutions(16, 2)
        optimizer = torch.optim.Adam(network.parameters())
        for _ in range(15):
            update(optimizer, network(images(8, 64)).mean())
        with torch.no_grad():
            masks = [network[:2](images(8, 64)) for _ in range(10)]
            predictions.append(torch.cat(masks))  # mark: predictions


def latents_of_many_sizes():
    """kohya-ss/sd-scripts 658"""
    encoder = convolutions(64, 2)[:3]
    with torch.no_grad():
        for side in range(256, 1024, 16):
            encoder(images(1, side)).mean(1).cpu()  # mark: latents


def errors_of_too_large_batches():
    """InfluenceFunctional/MXtalTools 49"""
    network, errors = mlp(1024, 8), []
    optimizer = torch.optim.SGD(network.parameters(), lr=0.1)
    for rows in [4096] * 10 + [40000, 16000]:
        try:
            update(optimizer, network(torch.randn(rows, 1024, device="cuda")).mean())  # mark: errors
        except torch.OutOfMemoryError as error:
            if errors:
                raise
            errors.append(error)


def second_order_map():
    """jacobgil/pytorch-grad-cam 575"""
    network, explainers = convolutions(32, 3), []
    for _ in range(20):
        explainer = {"activations": [], "gradients": []}
        keep = explainer["activations"].append
        handle = network[1].register_forward_hook(lambda _, __, output, keep=keep: keep(output))
        score = network(images(2, 96))[:, 1].sum()  # mark: second_order
        explainer["gradients"] += torch.autograd.grad(  # mark: second_order
            score, explainer["activations"], create_graph=True
        )
        handle.remove()
        explainers.append(explainer)


def map_wrapper_for_each_batch():
    """kazuto1011/grad-cam-pytorch 36"""
    network = convolutions(16, 5).eval()
    for _ in range(12):
        wrappers = [ClassActivationMap(network, layer) for layer in network[1:4]]
        batch = images(8, 64)
        for wrapper in wrappers:
            wrapper(batch).detach().cpu()


def input_that_takes_gradients():
    """basiclab/GNGAN-PyTorch 2"""
    critic = convolutions(16, 2, 1)
    optimizer = torch.optim.Adam(critic.parameters())
    real = images(4, 96).requires_grad_()
    for _ in range(50):
        score = critic(real)  # mark: input
        score.sum().backward(create_graph=True)  # mark: input
        optimizer.step()
        optimizer.zero_grad()


def closure_results():
    """Lightning-AI/pytorch-lightning 9343"""
    network, results = mlp(512, 4), []
    optimizer = torch.optim.Adam(network.parameters())

    def closure():
        hidden = network(torch.randn(512, 512, device="cuda"))  # mark: closure
        spread = hidden.softmax(1).var()  # mark: closure
        loss = hidden.square().mean()
        loss.backward()
        results.append({"loss": loss, "spread": spread})
        return loss

    for _ in range(40):
        optimizer.zero_grad()
        optimizer.step(closure)


def model_loaded_for_each_job():
    """numz/ComfyUI-SeedVR2_VideoUpscaler 20"""
    runners = []
    with torch.no_grad():
        for _ in range(5):
            runner = {"model": mlp(1024, 8)}  # mark: job
            runners.append(runner)
            latent = torch.randn(2048, 1024, device="cuda")
            for _ in range(6):
                latent = runner["model"](latent)


def detached_proposals():
    """pytorch/pytorch 71495"""

    class State:
        deviation = None

    state, first, second = State(), mlp(256, 2, 4), mlp(4, 2)
    state.deviation = torch.ones(6000, 4, device="cuda")
    optimizer = torch.optim.SGD([*first.parameters(), *second.parameters()], lr=0.01)
    for _ in range(80):
        deltas = first(torch.randn(6000, 256, device="cuda"))
        state.deviation = state.deviation * deltas.exp()  # mark: proposals
        update(optimizer, deltas.mean() + second(state.deviation.detach()).mean())


random.seed(1)
run(*[value for value in list(globals().values()) if getattr(value, "__module__", "") == "__main__"])
