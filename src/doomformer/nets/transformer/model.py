"""The transformer as a net: its inputs, its saved form, and the ways to make one."""

import math
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from doomformer import ir
from doomformer.arrays import Floats, Ints, integers
from doomformer.errors import InputError, RangeError
from doomformer.files import PathLike
from doomformer.ir import TensorGraph, saving
from doomformer.nets import loading
from doomformer.nets.graph_net import GraphNet
from doomformer.nets.net import Net
from doomformer.nets.patching.interventions import Interventions
from doomformer.nets.transformer.vocabulary import Vocabulary
from doomformer.text import plural

if TYPE_CHECKING:
    from doomformer.torch_models import GPT

MAX_TEMPERATURE = 100
Text = str | Sequence[int] | Ints
"""Text for the vocabulary, which puts its start token in front, or token ids as they are."""


class Transformer(GraphNet):
    """One pass takes a token and its position. Position 0 begins a new sequence, and any other
    continues the tokens that were given for the positions before it.

    With `sampling`, a noise for each token follows them in the input, and is added to the logits before the
    dolls choose. `inputs` makes such rows. "y" is the one-hot of the choice. The other named values:

        x0                     the embedding
        L0.n1                  the normalised stream that attention reads
        L0.q, L0.k, L0.v       (heads, head width), after any rotation
        L0.p                   the attention pattern, (heads, context)
        L0.z                   each head's mix of values, (heads, head width)
        L0.ao, L0.mid          attention's output, and the stream with it added
        L0.n2, L0.h, L0.mo     the MLP's input, hidden units and output
        x1                     the stream after layer 0; then L1.n1 and so on
        nf, logits             the last norm, and the logits in units of `logit_step`
    """

    kind = "transformer"
    editable = ("vocabulary", "seen", "logit_step")

    def __init__(
        self,
        body: TensorGraph,
        logit_step: float = 1.0,
        vocabulary: Vocabulary | None = None,
        sampling: bool = True,
        seen: ArrayLike = (),
    ) -> None:
        self.body = body
        """The graph from a token and its position to the logits, as `decoder` builds it."""
        self.logit_step = float(logit_step)
        """One count of a logit, in nats."""
        self.vocabulary, self.sampling = vocabulary, bool(sampling)
        self.seen = integers(seen, "the fingerprints of the training texts")
        self.tokens, self.context = (body.inputs[name].bounds.hull[1] + 1 for name in ("token", "position"))
        self.outputs = body.named["logits"].size
        self.loudest = int(np.ptp(body.named["logits"].bounds.hull)) + 1
        """The most noise that can matter: with it, the lowest logit beats the highest."""
        if not 0 < self.logit_step < math.inf:
            raise InputError(f"logit_step is {self.logit_step}; give a positive number")
        if vocabulary and not len(vocabulary) == self.tokens == self.outputs:
            raise InputError(
                f"the vocabulary has {len(vocabulary)} tokens, and the transformer reads {self.tokens} "
                f"and chooses among {self.outputs}"
            )

        graph = body.rewritten(lambda *_: None)
        graph.layer, bids = "choice", graph.named["logits"]
        if sampling:
            bids += graph.add(ir.Input("noise", bids.shape, 0, self.loudest, "noise"))
        ir.Name("y")(ir.Argmax()(bids))
        super().__init__(graph)

    @classmethod
    def load(cls, name_or_path: PathLike) -> "Transformer":
        net = loading.load(name_or_path)
        if not isinstance(net, Transformer):
            raise InputError(f"{name_or_path} holds {net!r}; give a transformer, or use doomformer.load")
        return net

    @classmethod
    def from_torch(
        cls, model: "GPT", vocabulary: Vocabulary | None = None, sampling: bool = True
    ) -> "Transformer":
        """The integer form of a `doomformer.torch_models.GPT` that has been calibrated or trained."""
        from doomformer.torch_models import to_integers

        return to_integers(model, vocabulary, sampling)

    def remember(self, texts: Iterable[str]) -> None:
        """Keep a fingerprint of each training text, so that a copy can be told from an invention."""
        self.seen = np.unique([_fingerprint(text) for text in texts])

    def has_seen(self, text: str) -> bool:
        return _fingerprint(text) in self.seen

    # Inputs

    def encode(self, text: Text) -> Ints:
        """Token ids that fit the context."""
        if isinstance(text, str):
            if self.vocabulary is None:
                raise InputError("this transformer has no vocabulary; give it token ids")
            text = self.vocabulary.opening(text)
        tokens = integers(text, "the tokens")
        if tokens.ndim != 1 or not tokens.size:
            raise InputError(f"the tokens have shape {tokens.shape}; give one sequence of at least one")
        if tokens.size > self.context:
            raise RangeError(
                f"the prompt takes {tokens.size} positions and the context has {self.context}; "
                f"shorten it by {tokens.size - self.context}"
            )
        _check_range(tokens, "a token", self.tokens - 1)
        return tokens

    def inputs(self, text: Text) -> Ints:
        """A row for each token of a sequence, without noise."""
        tokens = self.encode(text)
        rows = np.zeros((tokens.size, self.input_size), np.int64)
        rows[:, 0], rows[:, 1] = tokens, np.arange(tokens.size)
        return rows

    def check_temperature(self, temperature: float) -> None:
        if not 0 <= temperature <= MAX_TEMPERATURE:
            raise InputError(
                f"the temperature is {temperature}; give 0, for the likeliest token, to {MAX_TEMPERATURE}"
            )

    def gumbel(self, uniform: Floats, temperature: float) -> Ints:
        """Gumbel noise in logit counts, from 0 up: the largest noisy logit is a sample."""
        self.check_temperature(temperature)
        counts = np.rint(-np.log(-np.log(uniform)) * temperature / self.logit_step).astype(np.int64)
        return np.asarray(counts - counts.min())

    def noise(self, uniform: Floats, temperature: float) -> Ints:
        """`gumbel` for one choice, lowered to fit the inputs. What that cuts off could not have won."""
        counts = self.gumbel(uniform, temperature)
        return np.asarray(np.maximum(counts - max(counts.max() - self.loudest, 0), 0))

    def check(self, x: ArrayLike) -> Ints:
        rows = Net.check(self, x)
        _check_range(rows[..., 0], "a token", self.tokens - 1)
        _check_range(rows[..., 1], "a position", self.context - 1)
        _check_range(rows[..., 2:], "a noise", self.loudest)
        return rows

    def logits(self, text: Text, interventions: Interventions = None) -> Ints:
        """The reference's logits after each token."""
        return self.reference(self.inputs(text), interventions)["logits"]

    def perplexity(self, sequences: Iterable[Sequence[int]]) -> float:
        """Of the reference, over every token but the first of each sequence."""
        losses = []
        for tokens in sequences:
            nats = self.logits(tokens[:-1]) * self.logit_step
            losses += list(np.logaddexp.reduce(nats, 1) - nats[np.arange(len(nats)), tokens[1:]])
        return float(np.exp(np.mean(losses)))

    def rows(self, x: Text) -> Ints:
        return self.inputs(x)

    def fields(self) -> Mapping[str, Any]:
        return {name: getattr(self, name) for name in ("logit_step", "sampling", "seen")} | {
            "body": saving.saved(self.body),
            "vocabulary": asdict(self.vocabulary) if self.vocabulary else None,
        }

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        vocabulary = fields["vocabulary"] and Vocabulary(**fields["vocabulary"])
        return cls(**{**fields, "body": saving.restored(fields["body"]), "vocabulary": vocabulary})

    def __repr__(self) -> str:
        layers = plural(sum(name.endswith(".p") for name in self.body.named), "layer")
        width = self.body.named["x0"].size
        return f"Transformer({layers}, d={width}, {self.context} positions, {self.tokens} tokens)"


def _fingerprint(text: str) -> int:
    return zlib.crc32(text.encode()) >> 1


def _check_range(values: Ints, what: str, most: int) -> None:
    if (outside := values[(values < 0) | (values > most)]).size:
        raise RangeError(f"{what} is {outside[0]}; this transformer takes 0 to {most}")
