"""A transformer as a circuit: one position a tic, through weights that are laid once."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from doomformer.circuit import Circuit, Signal, Sums, ops
from doomformer.circuit.lanes import fits
from doomformer.circuit.matrices import as_signal
from doomformer.nets.transformer import gadgets
from doomformer.nets.transformer.gadgets import Factor, linear, lookup, normalise, rescale
from doomformer.nets.transformer.parts import Attention, FeedForward

if TYPE_CHECKING:
    from doomformer.nets.transformer.model import Transformer

Edit = Callable[[str, Signal], Signal | Sums]
"""Sees each named site, and gives the signal that the rest of the circuit is built on."""


class Lowering:
    """The token and the position may be any signals: inputs, registers or a level's sensors."""

    def __init__(
        self, net: "Transformer", circuit: Circuit, token: Signal, position: Signal, edit: Edit | None = None
    ) -> None:
        self._net, self._circuit, self._edit = net, circuit, edit
        self._token, self._position = token, position
        circuit.layer("embedding")
        self._here = ops.hold(ops.equals(position, np.arange(net.context)))

    def logits(self) -> Signal:
        net = self._net
        x = self._site("x0", lookup(net.embedding, self._token) + lookup(net.positions, self._position))
        for layer, block in enumerate(net.blocks):
            x = self._attend(f"L{layer}", block.attention, x)
            if block.mlp:
                x = self._feed_forward(f"L{layer}", block.mlp, self._site(f"L{layer}.mid", x))
            x = self._site(f"x{layer + 1}", x)
        self._circuit.layer("logits")
        return self._site("logits", linear(self._circuit, net.head, self._site("nf", normalise(net.norm, x))))

    def _site(self, name: str, signal: Signal) -> Signal:
        return self._circuit.name(name, as_signal(self._edit(name, signal)) if self._edit else signal)

    def _attend(self, layer: str, part: Attention, x: Signal) -> Signal:
        def per_head(name: str, signal: Signal) -> Signal:
            return self._site(f"{layer}.{name}", signal.reshape(-1, part.head_width))

        self._circuit.layer(f"{layer}.qkv")
        n = self._site(f"{layer}.n1", normalise(part.norm, x))
        q, k = linear(self._circuit, part.query, n), linear(self._circuit, part.key, n)
        if part.rotary:
            q = rescale(part.rotary.query, gadgets.rotate(part.rotary, q, self._position))
            k = rescale(part.rotary.key, gadgets.rotate(part.rotary, k, self._position))
        q, k, v = per_head("q", q), per_head("k", k), per_head("v", linear(self._circuit, part.value, n))

        # The axes from here on: position, key/value head, head of its group, unit.
        self._circuit.layer(f"{layer}.scores")
        context, groups = self._net.context, len(k)
        keys = self._cached(f"{layer}.keys", k)
        products = keys.times(Factor.of(q).reshape(groups, -1, part.head_width)).sum(-1).reshape(context, -1)
        if part.softmax and fits(products):
            ops.hold(products)  # here, so that this much is alike in every layer and can share a tile

        self._circuit.layer(f"{layer}.pattern")
        ahead = 1 - ops.at_least(self._position, np.arange(context))
        unedited = gadgets.pattern(part, products, ahead).transpose()
        pattern = self._site(f"{layer}.p", unedited)

        self._circuit.layer(f"{layer}.mix")
        weights = Factor.of(pattern.transpose()).reshape(context, groups, -1, 1)
        mixed = self._cached(f"{layer}.values", v).times(weights).sum(0)
        if part.softmax and pattern is unedited:
            most = gadgets.heaviest_softmax(part, context)
            mixed = mixed.assume(most * np.minimum(v.lo, 0)[:, None], most * np.maximum(v.hi, 0)[:, None])
        mixed = rescale(part.mix, mixed.reshape(-1))

        self._circuit.layer(f"{layer}.out")
        z = per_head("z", mixed)
        return rescale(
            part.residual, x + self._site(f"{layer}.ao", linear(self._circuit, part.out, z.reshape(-1)))
        )

    def _cached(self, name: str, new: Signal) -> Factor:
        cells = gadgets.remember(self._circuit, name, new.reshape(-1), self._here)
        return cells.reshape(self._net.context, len(new), 1, -1)

    def _feed_forward(self, layer: str, part: FeedForward, x: Signal) -> Signal:
        self._circuit.layer(f"{layer}.up")
        n = self._site(f"{layer}.n2", normalise(part.norm, x))
        h = ops.table(linear(self._circuit, part.up, n) - part.up.scale.lo, part.activation.take)
        if part.gated and part.product:
            h = rescale(part.product, ops.product(h, linear(self._circuit, part.gated, n)))
        h = self._site(f"{layer}.h", h)
        self._circuit.layer(f"{layer}.down")
        return rescale(part.residual, x + self._site(f"{layer}.mo", linear(self._circuit, part.down, h)))
