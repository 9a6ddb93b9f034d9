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
        optimizer.state[parameter].update(
            step=step, exp_avg=mean.float(), exp_avg_sq=square.float()
        )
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


def long_episode():
    """pytorch/pytorch 5353"""
    policy = convolutions(32, 1, 3)
    optimizer = torch.optim.Adam(policy.parameters())
    for moves in (60, 75, 50, 80, 65, 70, 55, 1500):
        scores = [policy(images(1, 80)).log_softmax(-1) for _ in range(moves)]  # mark: episode
        update(optimizer, torch.cat(scores).sum())


def batch_skipped_before_its_backward_pass():
    """zylo117/Yet-Another-EfficientDet-Pytorch 237"""
    network = convolutions(64, 8)
    optimizer = torch.optim.SGD(network.parameters(), lr=0.1)
    for step in range(30):
        regression = network(images(8, 256))  # mark: skipped
        if step == 20:
            continue
        update(optimizer, regression.mean())


def checkpoint_not_deleted():
    """prajdabre/yanmtt 39"""
    network = mlp(2048, 20)
    file = io.BytesIO()
    torch.save({"model": network.state_dict(), "ctr": 300000}, file)
    file.seek(0)
    checkpoint_dict = torch.load(file, map_location={"cuda:0": "cuda:0"})  # mark: not_deleted
    network.load_state_dict(checkpoint_dict["model"])
    train(network, torch.optim.AdamW(network.parameters(), fused=True), 1024)


def longer_validation_with_autograd():
    """gentaiscool/end2end-asr-pytorch 41"""
    network = mlp(1024, 12)
    optimizer = torch.optim.Adam(network.parameters())
    for _ in range(2):
        train(network, optimizer, 8192, 12)
        network.eval()
        for _ in range(6):
            predicted = network(torch.randn(12000, 1024, device="cuda"))  # mark: validation
            predicted.mean().item()


def views_summed_before_one_backward_pass():
    """xiaobiaodu/MVGS 1"""
    renderer = convolutions(32, 4)[:5]
    optimizer = torch.optim.Adam(renderer.parameters())
    for _ in range(10):
        loss = 0
        for _ in range(6):
            loss = loss + renderer(images(1, 1024)).abs().mean()  # mark: views
        update(optimizer, loss)


def decoder_over_a_long_history():
    """Seanny123/da-rnn 17"""
    attention, cell = mlp(512, 1, 1), nn.LSTMCell(512, 512).cuda()
    optimizer = torch.optim.Adam([*attention.parameters(), *cell.parameters()])
    for _ in range(5):
        encoded = torch.randn(128, 100, 512, device="cuda")
        state = (encoded[:, 0], encoded[:, 0])
        for _ in range(100):
            weights = attention(encoded + state[0][:, None]).softmax(1)  # mark: history
            state = cell((weights.transpose(1, 2) @ encoded)[:, 0], state)
        update(optimizer, state[0].mean())


def text_encoder_too_large_to_move():
    """cocktailpeanut/fluxgym 40"""
    encoders = [mlp(1024, 4), nn.Sequential(*[nn.Linear(4096, 4096) for _ in range(24)])]
    encoders[1].to("cuda")  # mark: moved


def best_weights_moved_back_twice():
    """facebookresearch/pytext 1367"""
    network = mlp(4096, 12)
    with torch.no_grad():
        network(torch.randn(8, 4096, device="cuda"))
    best = {name: value.cpu() for name, value in network.state_dict().items()}
    network.load_state_dict({name: value.cuda() for name, value in best.items()})  # mark: twice


def best_weights_kept_on_the_card():
    """facebookresearch/pytext 204"""
    network = mlp(2048, 20)
    optimizer = torch.optim.SGD(network.parameters(), lr=0.1)
    for _ in range(3):
        train(network, optimizer, 3072, 6)
        best_state = copy.deepcopy(network.state_dict())  # mark: best
    return best_state


def optimizer_of_the_first_model():
    """huggingface/transformers 1742"""
    for _ in range(2):
        model = mlp(2048, 20)  # mark: first_model
        optimizer = torch.optim.Adam(model.parameters(), fused=True)
        scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1)
        for _ in range(10):
            update(optimizer, model(torch.randn(16, 2048).cuda()).mean())  # mark: first_model
            scheduler.step()
        del model


def next_checkpoint_before_the_last_is_dropped():
    """ThilinaRajapakse/pytorch-transformers-classification 1"""
    for _ in range(3):
        model = mlp(4096, 12).eval()  # mark: last
        with torch.no_grad():
            for _ in range(12):
                model(torch.randn(64, 4096, device="cuda")).mean().item()


def whole_attention_matrix():
    """KD-TAO/OmniZip 8"""
    encoder = mlp(1280, 4)
    with torch.no_grad():
        for seconds in (20, 30, 25, 40, 20, 300):
            hidden = encoder(torch.randn(seconds * 25, 1280, device="cuda"))
            heads = hidden.view(-1, 20, 64).transpose(0, 1)
            (heads @ heads.mT).softmax(-1).mean((0, 1)).cpu()  # mark: whole


def mask_for_a_long_prompt():
    """huggingface/optimum-habana 1302"""
    network = mlp(2048, 8).half()
    padding = torch.ones(12, 8192, device="cuda", dtype=torch.half)
    causal = torch.full((8192, 8192), -1e4, device="cuda", dtype=torch.half).triu(1)
    mask = causal.masked_fill(padding[:, None, None].expand(-1, 1, 8192, -1) == 0, 0)  # mark: mask
    network(mask[..., :2048])


def source_and_mixed_images_in_one_backward_pass():
    """lhoyer/DAFormer 48"""
    network = convolutions(64, 8)
    optimizer = torch.optim.AdamW(network.parameters())
    for _ in range(10):
        source = network(images(2, 512)).mean()  # mark: mixed
        mixed = network(images(2, 512)).mean()  # mark: mixed
        update(optimizer, source + mixed)


def hooks_that_keep_the_last_steps_outputs():
    """hpcaitech/ColossalAI 1183"""
    network = mlp(1024, 16)
    optimizer = torch.optim.SGD(network.parameters(), lr=0.1)
    seen = {"now": [], "before": []}
    for layer in network:
        layer.register_forward_hook(lambda *call: seen["now"].append(call[2].detach()))
    for _ in range(10):
        seen["before"], seen["now"] = seen["now"], []
        update(optimizer, network(torch.randn(8192, 1024, device="cuda")).mean())  # mark: hooks


def feature_bank_of_a_whole_training_set():
    """kkirchheim/pytorch-ood 159"""
    features = torch.empty(100000, 2048, device="cuda").normal_()
    energies = nn.Linear(2048, 1000).cuda().requires_grad_(False)(features).logsumexp(1)
    nn.functional.normalize(features) * energies[:, None]  # mark: bank


def every_image_through_inception():
    """IDEA-Research/HumanSD 20"""
    inception = convolutions(32, 4).eval()
    with torch.no_grad():
        inception(torch.empty(150, 3, 299, 299, device="cuda"))  # mark: every_image


def images_against_all_captions():
    """ZihaoWang-CV/CAMP_iccv19 5"""
    fusion = mlp(1024, 2, 1)
    train(fusion, torch.optim.Adam(fusion.parameters()), 4096, 30)
    captions = torch.randn(5000, 1024, device="cuda")
    with torch.no_grad():
        for block in torch.randn(1000, 1024, device="cuda").split(50):
            fusion(block[:, None] * captions).cpu()  # mark: captions


def all_crops_of_a_sliding_window():
    """lhoyer/HRDA 27"""
    network = convolutions(64, 3)
    optimizer = torch.optim.AdamW(network.parameters())
    for _ in range(25):
        update(optimizer, network(images(2, 384)).mean())
    with torch.no_grad():
        for _ in range(10):
            network.eval()(torch.cat([images(1, 384) for _ in range(21)]))  # mark: crops


def validation_at_full_size():
    """Pongpisit-Thanasutives/Variations-of-SFANet-for-Crowd-Counting 16"""
    network = convolutions(64, 4)[:5]
    optimizer = torch.optim.Adam(network.parameters())
    for _ in range(40):
        update(optimizer, network(images(4, 256)).mean())
    network.eval()
    with torch.no_grad():
        for side in (700, 900, 650, 1000, 800, 2000):
            network(images(1, side)).sum().item()  # mark: full_size


def adam_where_sgd_fitted():
    """pytorch/pytorch 9439"""
    network = nn.Sequential(convolutions(64, 6, 4096), mlp(4096, 2))
    optimizer = torch.optim.Adam(network.parameters())
    for _ in range(20):
        optimizer.zero_grad()
        output = network(images(12, 224))  # mark: adam
        output.mean().backward()  # mark: adam
        optimizer.step()


def long_text_part_way_through():
    """meta-pytorch/torchtune 1965"""
    encoder, decoder = convolutions(32, 2, 1024), mlp(1024, 10, 8000)
    optimizer = torch.optim.AdamW([*encoder.parameters(), *decoder.parameters()], fused=True)
    for step in range(200):
        length = 14000 if step == 120 else 300 + step * 37 % 500
        hidden = torch.randn(length, 1024, device="cuda") + encoder(images(1, 224))
        update(optimizer, decoder(hidden).log_softmax(-1).mean())  # mark: long_text


run(
    *[value for value in list(globals().values()) if getattr(value, "__module__", "") == "__main__"]
)
