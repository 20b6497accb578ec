"""The level that `doomformer build` makes of any net: a desk above the pit, made from the net's ports."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from doomformer.arrays import Ints
from doomformer.circuit import Circuit, Netlist, Simulator
from doomformer.circuit.builder import DEFAULT_OPT, Weights
from doomformer.engine.game import Setup
from doomformer.errors import InputError, RangeError
from doomformer.exhibits.desk.answer import show_answer
from doomformer.exhibits.desk.controls import controls_of, usual_range
from doomformer.exhibits.desk.dolls import Dolls
from doomformer.exhibits.desk.inspector import inspect_dolls
from doomformer.exhibits.desk.lights import colour_dolls
from doomformer.exhibits.desk.pace import Pace
from doomformer.exhibits.desk.pad import Pad
from doomformer.exhibits.desk.sliders import Sliders
from doomformer.exhibits.desk.tower import build_tower
from doomformer.exhibits.desk.typewriter import MOST_PROMPTS, Typewriter, opening, ready_prompts, show_writer
from doomformer.nets.custom import as_net
from doomformer.nets.desk import DeskNet
from doomformer.nets.net import Net
from doomformer.nets.transformer import Transformer, Writer
from doomformer.runtime.brain import Brain
from doomformer.runtime.compiling import compile
from doomformer.world import art
from doomformer.world.world import World

TEMPERATURE = 0.7
MOST_SAMPLES = 100
_SIMULATED = 32


def build(
    net: Net | Circuit,
    opt: int = DEFAULT_OPT,
    *,
    samples: ArrayLike | None = None,
    prompts: Sequence[str] = (),
    temperature: float = TEMPERATURE,
    title: str = "Doomformer",
    weights: Weights = "auto",
    setup: Setup | None = None,
) -> Brain:
    """Compile a net into a level with a desk, which `brain.level.save("net.pk3")` writes.

    Until it is touched, the desk runs through the first 100 `samples`, which are rows as `brain(x)` takes
    them, or else through made-up ones. A language model writes after each of `prompts` instead.
    """
    desk = DeskNet(net := as_net(net))
    if writes_text(net):
        assert isinstance(net, Transformer)
        if samples is not None:
            raise InputError("a language model runs through beginnings; give prompts in place of samples")
        if isinstance(prompts, str) or len(prompts) > MOST_PROMPTS:
            raise RangeError(f"a desk has room for {MOST_PROMPTS} prompts; give a list of no more")
        net.check_temperature(temperature)
        for prompt in prompts:
            opening(net, prompt)
    elif prompts:
        raise InputError(f"{net!r} writes no text; give samples in place of prompts")
    rows = None if samples is None else np.atleast_2d(net.check(samples))[:MOST_SAMPLES]
    if rows is not None and not len(rows):
        raise InputError("there are no samples; give at least one row, or leave them out")
    rows = None if rows is None else net.drive_batch(rows)
    world = partial(_furnish, desk, rows, list(prompts), temperature, title)
    return compile(desk, opt, weights=weights, world=world, setup=setup)


def writes_text(net: Net) -> bool:
    return isinstance(net, Transformer) and net.outputs == net.tokens


def _furnish(
    desk: DeskNet, rows: Ints | None, prompts: list[str], temperature: float, title: str, world: World
) -> None:
    world.title = title
    board, dolls, net, netlist = build_tower(world), Dolls(world), desk.net, world.netlist
    board.label(title, (10, 4, 320, 22), art.AMBER)
    pace = Pace(board, dolls, desk.latched)
    if writes_text(net):
        assert isinstance(net, Transformer)
        Typewriter(board, dolls, pace, net, prompts or ready_prompts(net), temperature)
        tokens = np.random.default_rng(0).integers(net.tokens, size=min(net.context, _SIMULATED // 2))
        examples = net.inputs(tokens)
    elif isinstance(net, Writer):
        show_writer(board, dolls, pace, net)
        examples = np.ones((_SIMULATED, 1), np.int64)
    elif desk.picture:
        examples = Pad(board, dolls, pace, desk.picture, usual_range(desk, netlist, rows), rows).examples
    elif controls := controls_of(desk, netlist, rows):
        examples = Sliders(board, dolls, pace, controls, rows).examples
    else:
        examples = np.zeros((_SIMULATED, 0), np.int64)
    seen = _simulated(netlist, examples[:_SIMULATED], len(desk.latched))
    if not (writes_text(net) or isinstance(net, Writer)):
        show_answer(board, dolls, desk, seen)
    dolls.link()
    colour_dolls(dolls, pace, seen)
    inspect_dolls(board, dolls, desk.labels)
    board.finish()


def _simulated(netlist: Netlist, examples: Ints, latches: int) -> Ints:
    """Every doll's value for each example."""
    simulator = Simulator(netlist)
    return np.array([simulator.run(np.pad(row, (0, latches))) for row in examples])
