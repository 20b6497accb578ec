"""A net that plays the marine from inside the level, while Python only watches."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count, islice
from types import UnionType
from typing import Self

import vizdoom

from doomformer.arrays import Ints, whole
from doomformer.circuit import Circuit
from doomformer.circuit.builder import DEFAULT_OPT
from doomformer.engine.game import Setup
from doomformer.engine.window import play
from doomformer.errors import GameOver, InputError
from doomformer.files import PathLike
from doomformer.nets.custom import as_net
from doomformer.nets.net import Net, Values
from doomformer.nets.policy import Policy
from doomformer.runtime.compiling import compile
from doomformer.runtime.readout import ReadoutOnly
from doomformer.runtime.senses import measurements, sensing
from doomformer.world import body
from doomformer.world.actuators import Actuator
from doomformer.world.sensors import Sensor
from doomformer.world.world import Actions, World, WorldBuilder

MAX_DELAY = 3500


@dataclass(frozen=True)
class Decision:
    """One tic. The dolls' values in it have been checked against the reference."""

    sensed: Mapping[str, int]
    """What the sensors and the notes measured for it, by name."""
    inputs: Ints
    """The net's input, as dolls made it from the measurements."""
    action: int
    """The place of the winner among the actuators."""
    values: Values
    previous: int | None
    """The action that the level took a tic before, if it took one."""


class Agent:
    """In every tic `sensors` measure, dolls make the net's inputs and pick an output, and that actuator acts.

    A vector net takes one sensor an input, and a converted one takes them as its float model did.
    A transformer takes all their values as the digits of one token, at positions that go round its context.
    A tuple of actuators is one action.

    `notes` are sensors that only Python is told of. `delay` holds each action back by so many more tics, and
    he acts only while the sensor `awake` is not 0. `seed` is the game's. The rest is as in `df.compile`.
    """

    def __init__(
        self,
        net: Net | Circuit,
        sensors: Sequence[Sensor],
        actuators: Sequence[Actuator | Sequence[Actuator]],
        world: WorldBuilder | None = None,
        *,
        notes: Sequence[Sensor] = (),
        delay: int = 0,
        awake: Sensor | None = None,
        seed: int = 0,
        opt: int = DEFAULT_OPT,
        actions: Actions | None = None,
        setup: Setup | None = None,
    ) -> None:
        _expect(sensors, Sensor, "sensors", "df.sense.bearing()")
        _expect(notes, Sensor, "notes", "df.sense.kills()")
        _expect(actuators, Actuator | tuple | list, "actuators", "df.act.Fire()")
        choices = [[action] if isinstance(action, Actuator) else action for action in actuators]
        _expect([part for action in choices for part in action], Actuator, "actuators", "df.act.Fire()")
        if not (world is None or callable(world)):
            raise InputError("`world` is a function that takes a df.World; see docs/worlds.md")
        net, delay = as_net(net), whole(delay, "the delay", 0, MAX_DELAY)
        self._net = sensing(net, sensors)
        (measured, places), (noted, note_places) = measurements(sensors), measurements(notes)
        own = body.Body(measured, choices, noted, delay, awake)
        self._places = places + [len(measured) + place for place in note_places]
        self._stairs = [sensor.stairs for sensor in (*sensors, *notes)]
        self._names = _unique([sensor.name for sensor in (*sensors, *notes)])
        seed = whole(seed, "the seed", 0, 2**31 - 1)

        def build(ground: World) -> None:
            if world:
                world(ground)
            own.attach(ground)

        def set_up(doom: vizdoom.DoomGame) -> None:
            doom.set_seed(seed)
            if setup:
                setup(doom)

        self.brain = compile(
            Policy(self._net), opt, weights="lines", world=build, actions=actions, setup=set_up
        )

    def run(self, tics: int | None = None) -> Iterator[Decision]:
        """So many more tics, as fast as they go. If he dies or leaves, it ends, and the next starts anew."""
        for _ in count() if tics is None else range(whole(tics, "tics", 0, 2**31 - 1)):
            try:
                with ReadoutOnly(self.brain):
                    decision = self._watch(draw=False)
            except GameOver:
                return
            yield decision

    def play(self, tics: int | None = None) -> Iterator[Decision]:
        """`run` in a window, in real time. The agent needs `setup=df.window`."""
        with ReadoutOnly(self.brain):
            yield from islice(play(self.brain.session.game, lambda: self._watch(draw=True)), tics)

    def save(self, path: PathLike) -> None:
        """Write the WAD, which plays by itself."""
        self.brain.level.save(path)

    def close(self) -> None:
        self.brain.close()

    def _watch(self, draw: bool) -> Decision:
        session = self.brain.session
        # A requested script runs before the level's own, so it tells of the end of the last tic.
        session.game.request(body.REPORT, 0)
        try:
            values = self.brain.watch(draw)
        except GameOver:
            self.brain.reset()
            raise
        taken, *readings = body.read_report(session.log)
        sensed = {
            name: stairs.of(readings[place]) if stairs else readings[place]
            for name, place, stairs in zip(self._names, self._places, self._stairs, strict=True)
        }
        inputs = self._net.net_input(self.brain.inputs, values)
        previous = None if taken == body.NO_ACTION else taken
        return Decision(sensed, inputs, int(values["winner"].argmax()), values, previous)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Agent({self.brain!r})"


def _expect(items: object, kind: type | UnionType, what: str, example: str) -> None:
    if not isinstance(items, list | tuple) or not all(isinstance(item, kind) for item in items):
        raise InputError(f"`{what}` is {items!r}; give a list such as [{example}]")


def _unique(names: Sequence[str]) -> list[str]:
    """A name that comes again gets a number: "x", "x 2"."""
    unique: list[str] = []
    for name in names:
        choices = chain([name], (f"{name} {number}" for number in count(2)))
        unique.append(next(choice for choice in choices if choice not in unique))
    return unique
