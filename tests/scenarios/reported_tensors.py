"""Programs made after public reports. Each docstring has the report, and the right answer as it
was written before the first run (model-labelled)."""

import copy
import sys

import torch
import torch.nn.functional as F
from torch import nn

import calm_exit  # noqa: F401

torch.set_default_device("cuda")


class Attention(nn.Module):
    def __init__(self, width=256, heads=8, upcasts=False):
        super().__init__()
        self.heads, self.upcasts = heads, upcasts
        self.mix, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, hidden):
        query, key, value = (
            self.mix(hidden).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        )
        scores = query @ key.transpose(-2, -1)  # mark: scores
        kind = torch.float32 if self.upcasts else scores.dtype
        weights = F.softmax(scores, -1, dtype=kind).to(value.dtype)  # mark: softmax
        return hidden + self.out((weights @ value).transpose(1, 2).flatten(2)), weights


class Encoder(nn.Module):
    def __init__(self, layers=12, words=1000, keeps=False, **settings):
        super().__init__()
        self.embedding, self.head, self.keeps = (
            nn.Embedding(words, 256),
            nn.Linear(256, words),
            keeps,
        )
        self.layers = nn.ModuleList(Attention(**settings) for _ in range(layers))

    def forward(self, tokens):
        hidden, attentions = self.embedding(tokens), []
        for layer in self.layers:
            hidden, weights = layer(hidden)
            attentions += [weights] if self.keeps else []
        return self.head(hidden), attentions  # mark: head


def tokens(rows, length):
    return torch.randint(1000, (rows, length))


def train(model, loss_of, steps=12):
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(steps):
        loss_of().backward()
        optimizer.step()
        optimizer.zero_grad()


def broadcast_matmul():
    """pytorch/pytorch 149302: matmul expands b to [512, 32, 1024, 128]."""
    a = torch.rand(512, 32, 1, 1024, dtype=torch.bfloat16)
    b = torch.rand(1, 32, 1024, 128, dtype=torch.bfloat16)
    torch.matmul(a, b)  # mark: matmul


def column_plus_row():
    """pytorch/pytorch 2225: the sum broadcasts to [50000, 50000, 1]."""
    a, b = torch.zeros(50000, 1, 1), torch.zeros(50000, 1)
    a + b  # mark: sum


def unfolded_image():
    """pytorch/pytorch 31655: einsum copies the unfolded view, of 901 × 901 × 30000 values."""
    image, template = torch.rand(1, 3, 1000, 1000), torch.rand(1, 3, 100, 100)
    windows = image.unfold(2, 100, 1).unfold(3, 100, 1)
    torch.einsum("xcijkl,xckl->xcij", windows, template)  # mark: unfolded


def einsum_order():
    """pytorch/pytorch 114943: einsum makes an outer product of its first two operands."""
    a, b, c = torch.rand(4000, 512), torch.rand(4000, 512), torch.rand(512, 512)
    torch.einsum("ni,nj,ij->n", a, b, c)  # mark: einsum


def messages_for_each_edge():
    """ACEsuit/mace 747: each layer saves tensors of [edges, 128, 16] for the forces' gradient."""
    layers = nn.ModuleList(nn.Linear(8, 128) for _ in range(6))
    lengths, directions = torch.rand(60000, 8, requires_grad=True), torch.rand(60000, 16)
    messages = torch.ones(60000, 128, 16)
    for layer in layers:
        messages = torch.einsum("ea,eb->eab", layer(lengths), directions) * messages  # mark: edges
    torch.autograd.grad(messages.sum(), lengths)


@torch.no_grad()
def attentions_returned():
    """huggingface/transformers 9387: every layer's [8, 8, 1024, 1024] weights are kept."""
    Encoder(keeps=True).eval()(tokens(8, 1024))


def forward_with_autograd_on():
    """huggingface/transformers 25419: a small model is only scored, but builds a graph."""
    model = Encoder().eval()
    for _ in range(4):
        logits, _ = model(tokens(16, 512))  # mark: scored


@torch.no_grad()
def softmax_in_32_bits():
    """oobabooga/textgen 2987: the scores get a float32 copy of [1, 8, 6000, 6000]."""
    Encoder(upcasts=True).half().eval()(tokens(1, 6000))


@torch.no_grad()
def logits_in_32_bits():
    """huggingface/transformers 33902: float() copies all the logits, [1, 3000, 128000]."""
    logits, _ = Encoder(2, 128000).bfloat16().eval()(tokens(1, 3000))
    logits.float()  # mark: float


def eager_attention():
    """vllm-project/speculators 881: each layer saves a [1, 8, 4096, 4096] matrix of scores."""
    model = Encoder(4)
    train(model, lambda: model(tokens(1, 4096))[0].mean())


@torch.no_grad()
def causal_mask():
    """huggingface/optimum-habana 1302: the mask is expanded to [12, 1, 8192, 8192]."""
    model, padding = Encoder(1).bfloat16().eval(), torch.ones(12, 8192, dtype=torch.bfloat16)
    causal = torch.full((8192, 8192), -1e9, dtype=torch.bfloat16).triu(1)
    mask = causal[None, None].expand(12, 1, -1, -1)
    mask = mask.masked_fill(padding[:, None, None] == 0, -1e9)  # mark: mask
    mask.clamp(min=-1e4)
    model(tokens(12, 8192))


def flex_attention_not_compiled():
    """pytorch/pytorch 133206: uncompiled, it makes all the scores, [1, 1, 30000, 30000]."""
    from torch.nn.attention.flex_attention import flex_attention

    query = torch.rand(1, 1, 30000, 64, dtype=torch.half)
    flex_attention(query, query, query)  # mark: flex


def decoder_over_a_long_history():
    """Seanny123/da-rnn 17: one forward pass loops over time, and saves [128, T, 128] each time."""

    class Decoder(nn.Module):
        def __init__(self):
            super().__init__()
            self.score, self.cell = nn.Linear(128, 1), nn.LSTMCell(64, 64)

        def forward(self, encoded):
            state = torch.zeros(128, 64), torch.zeros(128, 64)
            for _ in range(encoded.shape[1]):
                repeated = state[0][:, None].expand_as(encoded)
                both = torch.cat([repeated, encoded], 2)  # mark: history
                state = self.cell((self.score(both).softmax(1) * encoded).sum(1), state)
            return state[0]

    model = Decoder()
    train(model, lambda: model(torch.rand(128, 300, 64)).mean())


def embeddings_with_their_graph():
    """huggingface/sentence-transformers 296: `embeddings` keeps each batch's graph; it grows."""
    model, embeddings = Encoder(2).eval(), []
    for _ in range(40):
        embeddings.append(model(tokens(4, 128))[0].mean(1))  # mark: embeddings


def hidden_state_never_detached():
    """pytorch/pytorch 2198: `hidden` carries the graph of every call; it grows."""
    model, hidden = nn.GRUCell(256, 256), None
    for _ in range(300):
        hidden = model(torch.rand(64, 256), hidden)  # mark: hidden


def losses_added_in_a_step():
    """JIA-Lab-research/DecoupleNet 3: healthy. The sum lasts only for its step."""
    model = Encoder(2)

    def loss_of():
        total = 0
        for _ in range(3):
            total += model(tokens(4, 128))[0].mean()
        return total

    train(model, loss_of, 30)


def new_states_for_each_sample():
    """pytorch/pytorch 1478: healthy. Each call's graph goes with its variables."""
    model = nn.LSTM(64, 64).cuda()
    for _ in range(200):
        states = torch.rand(1, 32, 64), torch.rand(1, 32, 64)
        _output = model(torch.rand(20, 32, 64, requires_grad=True), states)


def moving_average_of_the_weights():
    """fadel/pytorch_ema 1: healthy. It is one more copy of the weights."""
    model = Encoder(4)
    average = copy.deepcopy(model).requires_grad_(False)

    def loss_of():
        with torch.no_grad():
            for old, new in zip(average.parameters(), model.parameters(), strict=True):
                old.sub_(0.01 * (old - new))
        return model(tokens(4, 128))[0].mean()

    train(model, loss_of, 30)


@torch.no_grad()
def batches_padded_to_their_longest():
    """huggingface/transformers 29029: healthy inference, on lengths that vary."""
    model = Encoder(4).eval()
    for index in range(80):
        model(tokens(4, 32 + index * 37 % 200))[0].softmax(-1).cpu()


def epoch_loss_with_its_graph():
    """pai4451/ML2021 2: only the host's memory grows, since each backward pass frees the card's."""
    model, total = Encoder(2), 0

    def loss_of():
        nonlocal total
        loss = model(tokens(4, 128))[0].mean()
        total += loss
        return loss

    train(model, loss_of, 60)


globals()[sys.argv[1]]()
