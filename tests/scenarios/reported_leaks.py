"""Memory that grows, each program after a public report. Its docstring names the report."""

import copy
import functools
import gc
import random

import torch
from torch import nn

from building_blocks import convolutions, images, mlp, update
from training import run


def summed_likelihood():
    """pytorch/pytorch 1840. The backward pass frees what the graph saved, so only RAM grows."""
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
            update(optimizer, network(torch.randn(rows, 1024).cuda()).mean())  # mark: errors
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


def stored_metrics():
    """huggingface/trl 1526"""
    policy, head = mlp(512, 4), nn.Linear(512, 4096).cuda()
    optimizer = torch.optim.AdamW(policy.parameters())
    stored = {"nll_loss": []}
    for _ in range(40):
        hidden = policy(torch.randn(512, 512, device="cuda"))
        likelihood = head(hidden).log_softmax(-1)[:, 0]  # mark: stored
        update(optimizer, hidden.square().mean())
        stored["nll_loss"].append(likelihood.cpu().mean())


def running_variance():
    """A-suozhang/ada3d 3"""

    class MaskedNorm(nn.Module):
        running_var = 1.0

        def forward(self, x):
            variance = (x * 0.5).var((0, 2, 3))  # mark: variance
            self.running_var = 0.9 * self.running_var + 0.1 * variance
            return nn.functional.batch_norm(x, None, None, training=True)

    network = convolutions(16, 2)
    network.insert(1, MaskedNorm())
    optimizer = torch.optim.SGD(network.parameters(), lr=0.1)
    for _ in range(60):
        update(optimizer, network(images(8, 64)).mean())


def actions_in_the_replay_memory():
    """ikostrikov/pytorch-ddpg-naf 14"""
    actor, critic = mlp(1024, 2, 8), mlp(1024, 2, 1)
    optimizer = torch.optim.Adam(critic.parameters())
    memory = []
    for _ in range(300):
        state = torch.randn(1, 1024)
        action = actor(state.cuda()).tanh()  # mark: action
        memory.append((state, action.cpu()))
        if len(memory) > 32:
            states = torch.cat([state for state, _ in random.sample(memory, 32)])
            update(optimizer, critic(states.cuda()).mean())


def frames_stacked_too_early():
    """cpnota/autonomous-learning-library 144"""
    network = convolutions(16, 1)
    optimizer = torch.optim.Adam(network.parameters())
    transitions = []
    for frame in range(100000):
        state = torch.zeros(3, 336, 336).cuda()  # mark: frames
        transitions.append({"state": state, "reward": 0.0})
        if frame % 4 == 3 and frame > 16:
            batch = torch.stack([each["state"] for each in random.sample(transitions, 4)])
            update(optimizer, network(batch).mean())


def latents_cached_with_graphs():
    """SceneWorks/SceneWorks 2249"""
    encoder = convolutions(32, 3)[:4]
    cached = {}
    for name in range(200):
        cached[name] = encoder(images(1, 256)).mean(1)  # mark: cached


def plans_of_many_lengths():
    """pytorch/pytorch 94893"""
    for length in range(2000, 2300):
        torch.fft.rfft(torch.randn(16, length, device="cuda"))  # mark: plans


def optimizer_state_with_a_graph():
    """emtiyaz/vadam 2"""
    network = mlp(512, 2)
    state = {"precision": torch.ones(512, device="cuda")}
    for _ in range(80):
        outputs = network(torch.randn(1024, 512, device="cuda"))  # mark: precision
        gradients = torch.autograd.grad(outputs.square().sum(), outputs, create_graph=True)[0]
        state["precision"] = 0.99 * state["precision"] + 0.01 * gradients.square().mean(0)


def average_copied_for_each_checkpoint():
    """lucidrains/ema-pytorch 35"""
    network = mlp(1024, 4)
    average = copy.deepcopy(network).requires_grad_(False)
    gc.disable()
    average.parts = {"owner": average}
    optimizer = torch.optim.Adam(network.parameters())
    for step in range(60):
        update(optimizer, network(torch.randn(64, 1024, device="cuda")).mean())
        torch._foreach_lerp_(
            list(average.parameters()), [p.data for p in network.parameters()], 0.1
        )
        if step % 10 == 9:
            copy.deepcopy(average).state_dict()  # mark: copied


def inputs_left_on_each_model():
    """jmschrei/tangermeme 84"""

    def remember(layer, inputs, output):
        layer.input, layer.output = inputs[0].detach(), output.detach()

    models = [convolutions(32, 3) for _ in range(12)]
    for model in models:
        handles = [layer.register_forward_hook(remember) for layer in model[:4]]
        for _ in range(5):
            sequences = images(8, 192).requires_grad_()
            torch.autograd.grad(model(sequences).sum(), sequences)  # mark: left
        for handle in handles:
            handle.remove()


def running_average_of_a_loss_term():
    """alexhernandezgarcia/gflownet 133"""
    policy = mlp(512, 3)
    optimizer = torch.optim.Adam(policy.parameters())
    terminal_average = 0
    for _ in range(100):
        flows = policy(torch.randn(1024, 512, device="cuda"))
        terminal = (flows[:512] - 1).square().mean()  # mark: terminal
        update(optimizer, flows.square().mean())
        terminal_average = 0.9 * terminal_average + 0.1 * terminal


def prompts_of_rising_length():
    """intel/intel-extension-for-pytorch 489"""
    network = mlp(1024, 2, 16000)
    with torch.inference_mode():
        for length in range(1200, 2400, 40):
            network(torch.randn(length, 1024, device="cuda"))  # mark: rising


def sentences_encoded_with_graphs():
    """huggingface/sentence-transformers 296"""
    encoder = mlp(768, 4).eval()
    embeddings = []
    for _ in range(40):
        tokens = torch.randn(8, random.randint(20, 120), 768, device="cuda")
        embeddings.extend(encoder(tokens).mean(1))  # mark: sentences


def attention_of_every_token():
    """inseq-team/inseq 279"""
    network = mlp(512, 2)
    attentions = ()
    with torch.no_grad():
        for length in range(900, 1400):
            hidden = network(torch.randn(8, length, 512, device="cuda"))
            attentions += ((hidden @ hidden.mT).softmax(-1),)  # mark: attentions


def validation_losses_added_up():
    """boschresearch/Continuous-Recurrent-Units 4"""
    network = mlp(512, 3)
    optimizer = torch.optim.Adam(network.parameters())
    for _ in range(3):
        for _ in range(20):
            update(optimizer, network(torch.randn(2048, 512, device="cuda")).mean())
        epoch_loss = 0
        for _ in range(100):
            epoch_loss += network(torch.randn(2048, 512, device="cuda")).mean()  # mark: added


def cache_with_a_hook_on_its_graph():
    """cornellius-gp/gpytorch 2734"""

    class Strategy:
        def __init__(self, kernel):
            self.mean = kernel(torch.rand(1024, 512, device="cuda")).exp()  # mark: strategy
            self.mean.grad_fn.register_hook(functools.partial(Strategy.clear, self))

        def clear(self, *_):
            self.mean = None

    kernel = mlp(512, 1)
    for _ in range(50):
        Strategy(kernel)


def inducing_points_with_a_graph():
    """meta-pytorch/botorch 1788"""
    for _ in range(30):
        scale = nn.Parameter(torch.ones(5, device="cuda"))
        points = torch.rand(2048, 5, device="cuda") * scale
        covariance = (points @ points.T).exp()  # mark: inducing
        scale.chosen = covariance[:10].sum(0)
        scale.chosen.register_hook(lambda gradient, owner=scale: gradient)


def output_kept_on_the_context():
    """dmlc/dgl 1139"""

    class EdgeSoftmax(torch.autograd.Function):
        @staticmethod
        def forward(context, scores):
            weights = scores.softmax(0)  # mark: context
            context.cache = (scores, weights)
            return weights

        @staticmethod
        def backward(context, gradient):
            return gradient * context.cache[1]

    network = mlp(256, 2, 64)
    optimizer = torch.optim.Adam(network.parameters())
    gc.disable()
    for _ in range(60):
        scores = network(torch.randn(8192, 256, device="cuda"))  # mark: context
        update(optimizer, EdgeSoftmax.apply(scores).square().sum())


def constants_behind_a_cached_method():
    """pytorch/pytorch 168063"""

    class Lowering:
        def __init__(self):
            self.constants = {"weight": torch.randn(2048, 2048, device="cuda")}  # mark: constants

    @functools.cache
    def includes_for(lowering):
        return len(lowering.constants)

    for _ in range(12):
        lowering = Lowering()
        includes_for(lowering)
        for _ in range(5):
            torch.randn(64, 2048, device="cuda") @ lowering.constants["weight"]


def features_for_a_distance():
    """Lightning-AI/torchmetrics 468"""
    network, inception = convolutions(16, 1), convolutions(16, 1, 2048).eval()
    optimizer = torch.optim.Adam(network.parameters())
    features = {"real": [], "fake": []}
    for _ in range(5):
        for _ in range(15):
            update(optimizer, network(images(8, 64)).mean())
        with torch.no_grad():
            for kept in [*features.values()] * 10:
                kept.append(inception(images(64, 32)))  # mark: features


def predictions_in_a_list():
    """MarvinLvn/voice-type-classifier 12"""
    network = nn.LSTM(60, 256, 2, batch_first=True).cuda().eval()
    predictions = []
    for _ in range(2000):
        predictions.append(network(torch.randn(32, 200, 60).cuda())[0])  # mark: in_a_list


def patch_library_of_each_class():
    """rvorias/ind_knn_ad 2"""
    results = {}
    for name in range(15):
        detector = convolutions(64, 2)[:3].eval()
        with torch.no_grad():
            patches = [detector(images(1, 112)) for _ in range(40)]
            detector.library = torch.cat(patches)  # mark: library
            for _ in range(10):
                (detector(images(1, 112)) - detector.library[0]).norm().item()
        results[name] = detector


def history_of_a_quasi_newton_optimizer():
    """jcjohnson/neural-style 6"""
    network = convolutions(8, 1).requires_grad_(False)
    image = images(1, 1024).requires_grad_()
    history = {"steps": [], "changes": []}
    before = torch.zeros_like(image)
    for _ in range(100):
        (gradient,) = torch.autograd.grad(network(image).sum(), image)
        history["steps"].append(gradient * -0.1)  # mark: quasi_newton
        history["changes"].append(gradient - before)  # mark: quasi_newton
        before = gradient


random.seed(1)
run(
    *[value for value in list(globals().values()) if getattr(value, "__module__", "") == "__main__"]
)
