"""PyTorch models as people write them, each with a maker of its inputs."""

import math

import torch
from torch import nn
from torch.nn import Linear, Sequential, functional
from torch.nn.utils import prune, rnn


class Calls(nn.Module):
    """`function` takes the module, which has these `parts`, and then the inputs."""

    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *args, **kwargs):
        return self.function(self, *args, **kwargs)


def normal(*shape):
    return lambda count: torch.randn(count, *shape)


def tokens(vocabulary, *shape):
    return lambda count: torch.randint(vocabulary, (count, *shape))


def padded(count):
    """Texts of 2 to 5 tokens, and then zeros."""
    return torch.randint(1, 20, (count, 5)) * (torch.arange(5) < torch.randint(2, 6, (count, 1)))


def trained(norm):
    for name, values in norm.state_dict().items():
        if values.is_floating_point():
            values.uniform_(0.5, 1.5) if name in ("weight", "running_var") else values.normal_(0, 0.3)
    return norm


def policy():
    return Sequential(Linear(5, 12), nn.Tanh(), Linear(12, 2), nn.Tanh()), normal(5)


def activations():
    middle = nn.GELU(), nn.Dropout(), Linear(8, 8), nn.LeakyReLU(0.1), trained(nn.BatchNorm1d(8)), nn.PReLU(8)
    return Sequential(Linear(4, 8), *middle, nn.GLU(), Linear(4, 1)), normal(4)


def residual():
    def forward(self, x):
        h = functional.relu(functional.max_pool2d(self.norm(self.first(x)), 2), inplace=True)
        g = self.second(h)
        g += h
        pooled = (g * g.sigmoid()).mean((2, 3)), functional.adaptive_max_pool2d(h, 1).flatten(1)
        return self.head(torch.cat(pooled, 1))

    first, second = nn.Conv2d(2, 4, 3, padding=1), nn.Conv2d(4, 4, 3, padding=2, dilation=2, groups=2)
    parts = {"first": first, "norm": trained(nn.BatchNorm2d(4)), "second": second, "head": Linear(8, 3)}
    return Calls(forward, **parts), normal(2, 6, 6)


def signal():
    first = (
        nn.Conv1d(2, 3, 5, 2, 2, padding_mode="circular"),
        nn.SiLU(),
        nn.AvgPool1d(3, 2, 1, ceil_mode=True),
    )
    second = nn.Conv1d(3, 3, 4, padding="same"), nn.ReLU6(), nn.MaxPool1d(3, 2, 1), nn.AdaptiveAvgPool1d(3)
    return Sequential(*first, *second, nn.Flatten(), Linear(9, 2)), normal(2, 24)


def decoder():
    first = nn.ConvTranspose2d(2, 4, 3, 2, 1, 1, groups=2), trained(nn.GroupNorm(2, 4)), nn.ReLU()
    second = nn.ConvTranspose2d(4, 1, (2, 3), (1, 2), (0, 3), dilation=2), nn.InstanceNorm2d(1)
    return Sequential(*first, *second, nn.Upsample(scale_factor=2, mode="bilinear")), normal(2, 2, 2)


def slices():
    def forward(self, x):
        y, z = self.layer(x), torch.ones(len(x), 8)
        y[:, 0] = y[:, 0].sigmoid()
        y[:, 1:3] *= 2
        z[:, ::2] = y
        z[z < 0] = 0
        return functional.pad(z, (1, 0), value=0.5).cumsum(1)

    return Calls(forward, layer=Linear(4, 4)), normal(4)


def norms():
    def forward(self, x):
        h = self.first(x)
        h = self.gain * (h - h.mean(-1, keepdim=True)) / (h.std(-1, keepdim=True) + 1e-6)
        return functional.normalize(self.second(h))

    second = Sequential(Linear(12, 12), trained(nn.RMSNorm(12)), nn.ReLU(), Linear(12, 8))
    return Calls(forward, first=Linear(5, 12), gain=torch.randn(12), second=second), normal(5)


def table():
    def forward(self, x):
        return self.head(torch.cat([self.town(x[:, 0].long()), x[:, 1:]], 1))

    head = Sequential(Linear(5, 8), nn.ReLU(), Linear(8, 1))
    model = Calls(forward, town=nn.Embedding(300, 3), head=head)
    return model, lambda count: torch.cat([tokens(300, 1)(count), normal(2)(count)], 1)


def recommender():
    def forward(self, user, item):
        return (self.users(user) * self.items(item)).sum(1)

    model = Calls(forward, users=nn.Embedding(30, 4), items=nn.Embedding(50, 4))
    return model, lambda count: (tokens(30)(count), tokens(50)(count))


def actor_critic():
    def forward(self, state, goal):
        h = self.body(torch.cat([state, goal], 1))
        return {"policy": (4 * self.policy(h)).softmax(-1), "value": self.value(h)}

    model = Calls(forward, body=Sequential(Linear(5, 8), nn.ReLU()), policy=Linear(8, 3), value=Linear(8, 1))
    return model, lambda count: {"state": normal(3)(count), "goal": normal(2)(count)}


def gru():
    parts = {"gru": nn.GRU(3, 4, batch_first=True), "head": Linear(4, 2)}
    return Calls(lambda self, x: self.head(self.gru(x)[0][:, -1]), **parts), normal(3, 3)


def stacked():
    def forward(self, x):
        return self.rnn(self.lstm(self.embedding(x.T))[0])

    lstm = nn.LSTM(3, 4, 2, bidirectional=True, proj_size=2, bias=False)
    return Calls(forward, embedding=nn.Embedding(9, 3), lstm=lstm, rnn=nn.RNN(4, 3, 2, "relu")), tokens(9, 3)


def cells():
    def forward(self, x):
        first = second = None
        for row in x.unbind(1):
            first = self.lstm(row, first)
            second = self.gru(first[0], second)
        return second

    return Calls(forward, lstm=nn.LSTMCell(3, 3), gru=nn.GRUCell(3, 2)), normal(3, 3)


def packed():
    def forward(self, text):
        lengths = (text > 0).sum(1)
        x = rnn.pack_padded_sequence(self.embedding(text), lengths, batch_first=True, enforce_sorted=False)
        y, (h, _) = self.lstm(x)
        y, _ = rnn.pad_packed_sequence(y, batch_first=True, total_length=5)
        return torch.cat([h[-1], y[torch.arange(len(y)), lengths - 1]], 1)

    return Calls(forward, embedding=nn.Embedding(20, 3), lstm=nn.LSTM(3, 3, bidirectional=True)), padded


def encoder(width=8, depth=1, **options):
    layer = nn.TransformerEncoderLayer(width, 2, 16, batch_first=True, **options)
    return nn.TransformerEncoder(layer, depth, enable_nested_tensor=False)


def text_encoder():
    def forward(self, text):
        ahead = nn.Transformer.generate_square_subsequent_mask(5)
        h = self.encoder(self.embedding(text), ahead.isinf(), text == 0)
        return h.masked_fill(text[..., None] == 0, -math.inf).amax(1)

    return Calls(forward, embedding=nn.Embedding(20, 8), encoder=encoder()), padded


def vit():
    def forward(self, x):
        x = torch.cat([self.token.expand(x.shape[0], -1, -1), self.patches(x).flatten(2).transpose(1, 2)], 1)
        return self.head(self.encoder(x + self.positions)[:, 0])

    parts = {"patches": nn.Conv2d(1, 8, 2, 2), "encoder": encoder(activation="gelu", norm_first=True)}
    learned = {
        name: nn.Parameter(torch.randn(1, length, 8)) for name, length in (("token", 1), ("positions", 5))
    }
    return Calls(forward, head=Linear(8, 3), **parts, **learned), normal(1, 4, 4)


def gpt():
    def forward(self, ids, targets=None):
        x = self.wte(ids) + self.wpe(torch.arange(ids.size(1)))
        q, k, v = (part.unflatten(2, (2, 4)).transpose(1, 2) for part in self.qkv(self.norm(x)).split(8, 2))
        scores = (q @ k.transpose(-2, -1) / 2).masked_fill(self.visible == 0, -math.inf)
        x = x + self.out((scores.softmax(-1) @ v).transpose(1, 2).flatten(2))
        return self.head(x), None

    parts = {"wte": nn.Embedding(11, 8), "wpe": nn.Embedding(4, 8), "norm": trained(nn.LayerNorm(8))}
    layers = {"qkv": Linear(8, 24), "out": Linear(8, 8), "head": Linear(8, 11)}
    return Calls(forward, visible=torch.ones(4, 4).tril(), **parts, **layers), tokens(11, 4)


def binary():
    def sign(x):
        return x + (x.sign() - x).detach()

    def forward(self, x):
        return sign(self.norm(sign(x) @ sign(self.first))) @ sign(self.second)

    parts = {"first": torch.randn(12, 16), "norm": trained(nn.BatchNorm1d(16)), "second": torch.randn(16, 3)}
    return Calls(forward, **parts), normal(12)


def pruned():
    normed = (
        nn.utils.weight_norm(Linear(6, 6)),
        nn.ELU(),
        nn.utils.parametrizations.spectral_norm(Linear(6, 2)),
    )
    return Sequential(prune.l1_unstructured(Linear(4, 6), "weight", 0.5), nn.ReLU(), *normed), normal(4)
