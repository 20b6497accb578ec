"""A film of the dolls at work, each with his value over his head."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import get_args

import numpy as np
import vizdoom
from numpy.typing import ArrayLike
from PIL import Image

from doomformer.arrays import Bools, Ints
from doomformer.circuit.builder import DEFAULT_OPT, Weights
from doomformer.compiler.level import Level, build_level
from doomformer.engine import camera
from doomformer.errors import InputError
from doomformer.files import PathLike
from doomformer.film import captions
from doomformer.film.footage import seconds_a_tic
from doomformer.film.reel import check_film, open_reel
from doomformer.film.stage import DOLL_HEIGHT, SCREEN, SIZE, View, crane, shot_of
from doomformer.nets.net import Net, Values, stack_passes
from doomformer.runtime.brain import Brain
from doomformer.runtime.session import Session

SLOW = 0.025
"""Slow motion's usual speed: a tic takes just over a second."""
HEADING = "A doll is a number: where he stands is his value"
_MOST_TAGS = 128


@dataclass(frozen=True)
class Moment:
    """One frame of a film, for whoever words its caption."""

    index: int
    """Of the input."""
    tic: int
    """From 1 to `tics`, within the pass."""
    tics: int
    layer: str
    """The one in which most dolls moved, if any did."""
    values: Values | None
    """The pass's named values, in its last tic."""

    @property
    def news(self) -> str:
        if self.values:
            return f"y = {np.array2string(self.values['y'].ravel(), threshold=12)}, exact"
        return f"the yellow dolls move: {self.layer}" if self.layer else "nobody moves"


def usual_caption(moment: Moment) -> str:
    return f"{HEADING}\ninput {moment.index + 1}, tic {moment.tic} of {moment.tics}; {moment.news}"


def record(
    net: Net,
    inputs: ArrayLike,
    path: PathLike,
    *,
    view: View = "gallery",
    slow: bool = True,
    weights: Weights = "auto",
    speed: float | None = None,
    caption: Callable[[Moment], str] = usual_caption,
    inset: Callable[[Ints], Image.Image] | None = None,
) -> Values:
    """Film a pass for each input, in a map and a game of their own, and give the checked values.

    `slow` runs a layer a tic, as opt 0 does; otherwise only conveyors take tics. `speed` 1 is the game's own.
    `inset` makes a picture of an input, for the corner.
    """
    if view not in get_args(View):
        raise InputError(f"a film's view is {view!r}; choose 'gallery' or 'top'")
    seconds = seconds_a_tic((SLOW if slow else 1) if speed is None else speed)
    check_film(path)
    if not len(rows := np.atleast_2d(net.check(inputs))):
        raise InputError("a film needs a pass to show; give at least one input")
    level = build_level(net.netlist(0 if slow else DEFAULT_OPT, weights), False, partial(crane, view=view))
    netlist, cameras, passes = level.netlist, _Cameras(level, view), []
    with open_reel(path, SIZE) as reel, Brain(net, level) as brain, brain.observed_by(cameras):
        for index, row in enumerate(rows):
            cameras.frames.clear()
            passes.append(brain.run(row))
            for tic, (layer, picture) in enumerate(cameras.frames, 1):
                last = tic == netlist.tics
                if inset:
                    captions.inset(picture, inset(row))
                moment = Moment(index, tic, netlist.tics, layer, passes[-1] if last else None)
                captions.caption(picture, caption(moment))
                reel(picture, seconds * (2 if last and tic > 1 else 1))
        reel(picture, 1)
    return stack_passes(passes, {})


class _Cameras:
    """Takes each tic's frame, and marks the dolls on it."""

    def __init__(self, level: Level, view: View) -> None:
        self.frames: list[tuple[str, Image.Image]] = []
        self._netlist, self._placement = level.netlist, level.placement
        self._shot = shot_of(level.netlist, level.placement, view)
        self._before = level.netlist.rest

    def setup(self, doom: vizdoom.DoomGame) -> None:
        camera.render_in_colour(doom, SCREEN)
        doom.set_render_weapon(False)

    def see(self, session: Session) -> None:
        screen, now = camera.frame(session.game), session.simulator.values
        assert screen
        picture, moved = self._shot.cut(screen), now != self._before
        self._mark(picture, now, moved)
        layer = self._netlist.layers[np.bincount(self._netlist.layer[moved]).argmax()] if moved.any() else ""
        self.frames.append((layer, picture))
        self._before = now

    def _mark(self, picture: Image.Image, now: Ints, moved: Bools) -> None:
        """Values and trails if there is room for them, and else a spot under each doll that moved."""
        was, x = (self._placement.x(slice(None), values) for values in (self._before, now))
        starts, feet, heads = (
            self._shot.pixels(east, self._placement.y, up)
            for east, up in ((was, 0), (x, 0), (x, DOLL_HEIGHT))
        )
        tall = float(np.median(feet[:, 1] - heads[:, 1]))
        if now.size > _MOST_TAGS:
            for foot in feet[moved].tolist():
                captions.spot(picture, foot, max(tall / 5, 2))
            return
        for start, foot in zip(starts[moved].tolist(), feet[moved].tolist(), strict=True):
            if abs(gap := foot[0] - start[0]) > tall / 2:
                captions.trail(
                    picture, start, (foot[0] - np.sign(gap) * tall / 6, foot[1]), max(tall / 14, 3)
                )
        for head, value, lit in zip(heads.tolist(), now.tolist(), moved.tolist(), strict=True):
            captions.tag(picture, head, str(value), int(np.clip(tall * 0.36, 12, 30)), lit)
