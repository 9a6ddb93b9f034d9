"""Jobs that run out with no leak, each after a public report. Its docstring names the report."""

import copy
import io
import pickle

import torch
from torch import nn

from building_blocks import convolutions, images, mlp, update
from training import run


def train(network, optimizer, rows, steps=8):
    width = next(network.parameters()).shape[1]
    for _ in range(steps):
        update(optimizer, network(torch.randn(rows, width, device="cuda")).mean())  # mark: train


def resumed_with_optimizer():
    """karpathy/nanoGPT 236"""
    network = mlp(2048, 12).cpu()
    optimizer = torch.optim.AdamW(network.parameters())
    update(optimizer, network(torch.randn(1, 2048)).mean())
    file = io.BytesIO()
    torch.save({"model": network.state_dict(), "optimizer": optimizer.state_dict()}, file)
    file.seek(0)
    checkpoint = torch.load(file, map_location="cuda")  # mark: resumed
    network = mlp(2048, 12)
    network.load_state_dict(checkpoint["model"])
    optimizer = torch.optim.AdamW(network.parameters(), fused=True)
    optimizer.load_state_dict(checkpoint["optimizer"])
    train(network, optimizer, 4096)


def resumed_from_a_pickle():
    """autonomousvision/projected-gan 47"""
    saved = pickle.dumps({"generator": mlp(2048, 10), "average": mlp(2048, 10)})
    torch.cuda.empty_cache()
    generator = mlp(2048, 10)
    average = copy.deepcopy(generator).eval()
    resume_data = pickle.loads(saved)  # mark: pickle
    generator.load_state_dict(resume_data["generator"].state_dict())
    average.load_state_dict(resume_data["average"].state_dict())
    optimizer = torch.optim.Adam(generator.parameters(), fused=True)
    for _ in range(8):
        train(generator, optimizer, 4096, 1)
        with torch.no_grad():
            torch._foreach_lerp_(list(average.parameters()), list(generator.parameters()), 0.01)


def text_encoder_after_caching():
    """cloneofsimo/lora 62"""
    text_encoder = mlp(4096, 8).requires_grad_(False)  # mark: text_encoder
    prompts = [text_encoder(torch.randn(77, 4096, device="cuda")).cpu() for _ in range(20)]
    network = mlp(1024, 12)
    optimizer = torch.optim.AdamW(network.parameters())
    for prompt in prompts:
        noisy = torch.randn(8192, 1024, device="cuda") + prompt.cuda().mean()
        update(optimizer, network(noisy).mean())


def transformer_during_precomputation():
    """huggingface/peft 3395"""
    transformer = mlp(4096, 14)  # mark: transformer
    encoder = convolutions(128, 3)[:4]
    with torch.no_grad():
        latents = [encoder(images(4, 384)).mean(1).cpu() for _ in range(10)]
    train(transformer, torch.optim.SGD(transformer[-1].parameters(), lr=0.1), len(latents))


def decoder_beside_the_other_parts():
    """baaivision/NOVA 2"""
    text_encoder, transformer = mlp(4096, 6), mlp(4096, 8)  # mark: pipeline
    decoder = convolutions(128, 3)[:4]
    with torch.no_grad():
        latent = text_encoder(torch.randn(256, 4096, device="cuda"))
        for _ in range(25):
            latent = latent - 0.1 * transformer(latent)
        decoder(latent.view(4, 1, 512, 512).expand(-1, 3, -1, -1))


def second_step():
    """johndpope/OmniHuman-1-hack 15"""
    network = mlp(2048, 16)
    train(network, torch.optim.AdamW(network.parameters(), fused=True), 4096)


def pairwise_distances():
    """OML-Team/open-metric-learning 283"""
    network = mlp(384, 2)
    train(network, torch.optim.Adam(network.parameters()), 256, 20)
    with torch.no_grad():
        features = torch.cat([network(torch.randn(500, 384, device="cuda")) for _ in range(60)])
        torch.cdist(features, features).topk(5, largest=False)  # mark: pairwise


def broadcast_differences():
    """aqlaboratory/openfold-3 225"""
    network = mlp(64, 3, 3)
    with torch.no_grad():
        for atoms in [900, 1200, 800, 1500, 1100, 1300, 1000, 14000]:
            x = network(torch.randn(atoms, 64, device="cuda"))
            ((x[:, None] - x[None]) ** 2).sum(-1).sqrt().min(1)  # mark: broadcast


def all_triplets():
    """VisualComputingInstitute/triplet-reid 94"""
    network = convolutions(16, 2, 128)
    optimizer = torch.optim.Adam(network.parameters())
    for _ in range(5):
        features = network(images(768, 16))
        distances = (features @ features.T).neg()
        margins = (distances[:, :, None] - distances[:, None] + 0.2).relu()  # mark: triplets
        update(optimizer, margins.mean())


def whole_test_set():
    """tensorflow/tensorflow 1757"""
    network = nn.Sequential(nn.Linear(784, 23000), nn.ReLU(), nn.Linear(23000, 10)).cuda()
    train(network, torch.optim.SGD(network.parameters(), lr=0.1), 1, 50)
    with torch.no_grad():
        network(torch.randn(10000, 784, device="cuda")).argmax(1)  # mark: test_set


def inference_with_autograd():
    """dhimasryan/MOSA-Net-Cross-Domain 3"""
    network = convolutions(64, 14).eval()
    for _ in range(10):
        float(network(images(8, 256)).sum())  # mark: autograd


def optimizer_state_loaded_twice():
    """axolotl-ai-cloud/axolotl 219"""
    network = mlp(2048, 12)
    file = io.BytesIO()
    torch.save([torch.zeros(2, *p.shape, dtype=torch.half) for p in network.parameters()], file)
    file.seek(0)
    state = torch.load(file, map_location="cuda")  # mark: loaded_twice
    optimizer = torch.optim.AdamW(network.parameters(), fused=True)
    for parameter, (mean, square) in zip(network.parameters(), state, strict=True):
        step = torch.ones((), device="cuda")
        optimizer.state[parameter].update(step=step, exp_avg=mean.float(), exp_avg_sq=square.float())
    train(network, optimizer, 4400)


def embeddings_saved_and_kept():
    """PixArt-alpha/PixArt-sigma 102"""
    embeddings = torch.randn(120, 300, 4096, device="cuda")  # mark: embeddings
    torch.save(embeddings[:2].cpu(), io.BytesIO())
    network = mlp(1024, 16)
    train(network, torch.optim.AdamW(network.parameters()), 9000)


def image_encoded_beside_the_text_encoder():
    """huggingface/diffusers 3889"""
    text_encoder = mlp(4096, 12)  # mark: first_part
    encoder = convolutions(128, 2)[:3]
    with torch.no_grad():
        text_encoder(torch.randn(77, 4096, device="cuda"))
        encoder(images(1, 900))


def kernel_matrix():
    """SeldonIO/alibi-detect 213"""
    reference = torch.randn(20000, 32, device="cuda")
    for _ in range(3):
        both = torch.cat([reference, torch.randn(1000, 32, device="cuda")])
        squares = both.square().sum(1, keepdim=True)
        distances = squares + squares.T - 2 * both @ both.T  # mark: kernel_matrix
        distances.neg().exp().mean()


run(*[value for value in list(globals().values()) if getattr(value, "__module__", "") == "__main__"])
