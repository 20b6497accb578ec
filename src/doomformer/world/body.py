"""The script that joins a policy to the marine. It copies numbers, and chooses nothing.

It runs after the dolls in every tic. First it acts on their winner. Then it measures, and writes the inputs
for their next turn. So an action comes one tic after the measurements that led to it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from doomformer.arrays import Ints
from doomformer.errors import InputError
from doomformer.wad import acs
from doomformer.world.actuators import Actuator
from doomformer.world.sensors import Sensor, Surroundings
from doomformer.world.world import World

REPORT = 906
"""The script that logs what the sensors last measured, and the action last taken."""
NO_ACTION = -1
_PREFIX = b"agent:"


@dataclass(frozen=True)
class Body:
    sensors: Sequence[Sensor]
    actions: Sequence[Sequence[Actuator]]
    notes: Sequence[Sensor] = ()
    """Measured for the host alone."""
    delay: int = 0
    awake: Sensor | None = None
    codes: Sequence[Ints] | None = None
    """For each sensor, the input that each of its values stands for, if that is not the value itself."""

    def attach(self, world: World) -> None:
        script, taken = world.every_tic(), world.variable()
        self._act(world, script, taken)
        around = Surroundings(world, script)
        readings = [sensor.measure(around) for sensor in (*self.sensors, *self.notes)]
        speaks = {"token", "position"} <= world.netlist.inputs.keys()
        (self._write_token if speaks else self._write_vector)(world, script, readings[: len(self.sensors)])

        kept = [world.variable() for _ in readings]
        for variable, reading in zip(kept, readings, strict=True):
            script.set(variable, reading)
        words = [part for value in (taken, *kept) for part in (" ", value)]
        world.scripts.script(args=1, number=REPORT).log(_PREFIX.decode(), *words)

    def _act(self, world: World, script: acs.Script, taken: acs.Variable) -> None:
        winner = world.taps.find("winner")
        if winner.dolls.size != len(self.actions):
            raise InputError(
                f"the net chooses among {winner.dolls.size} outputs and there are {len(self.actions)} "
                "actuators; give one for each output, with df.act.Wait() to do nothing"
            )
        # The first tic's winner answers no measurement, so it is left out.
        queue, tic = world.scripts.array([NO_ACTION] * (self.delay + 1)), world.variable()
        with script.if_(tic > 0):
            script.set(queue[tic % len(queue)], world.gauge(winner, np.arange(len(self.actions))))
        script.set(tic, tic + 1)
        script.set(taken, queue[tic % len(queue)])
        awake = self.awake.measure(Surroundings(world, script)) if self.awake else 1
        with script.if_(awake):
            for actuator in dict.fromkeys(actuator for action in self.actions for actuator in action):
                actuator.rest(world, script)
            for number, action in enumerate(self.actions):
                with script.if_(taken == number):
                    for actuator in action:
                        actuator.act(world, script)
        with script.else_():
            script.set(taken, NO_ACTION)

    def _write_token(self, world: World, script: acs.Script, readings: Sequence[acs.Variable]) -> None:
        """The readings are the digits of one token, the first sensor's the highest."""
        tokens, context = (int(world.taps.find_input(name).hi[0]) + 1 for name in ("token", "position"))
        if (needed := math.prod(sensor.levels for sensor in self.sensors)) > tokens:
            raise InputError(
                f"the sensors' values make {needed:,} combinations and the transformer has {tokens} tokens; "
                "give each sensor fewer `bands`"
            )
        token, position = script.local(0), world.variable()
        for sensor, reading in zip(self.sensors, readings, strict=True):
            script.set(token, token * sensor.levels + reading - sensor.lo)
        world.write(script, "token", token)
        world.write(script, "position", position)
        script.set(position, (position + 1) % context)

    def _write_vector(self, world: World, script: acs.Script, readings: Sequence[acs.Variable]) -> None:
        """Gates, and the other nets of an ensemble, are the world's to write."""
        inputs = {
            n: v for n, v in world.netlist.inputs.items() if not n.endswith(".controls") and "/" not in n
        }
        places = [(name, index) for name, value in inputs.items() for index in range(value.lo.size)]
        if len(places) != len(readings):
            raise InputError(
                f"the net has {len(places)} inputs and there are {len(readings)} sensors; give one for each"
            )
        if self.codes:
            table = world.scripts.array(np.concatenate(self.codes).tolist())
            starts = accumulate((sensor.levels for sensor in self.sensors), initial=0)
            readings = [
                table[r - s.lo + at] for r, s, at in zip(readings, self.sensors, starts, strict=False)
            ]
        for (name, index), reading in zip(places, readings, strict=True):
            world.write(script, name, reading, index)


def read_report(log: bytes) -> list[int]:
    """The action taken, then the sensors and the notes."""
    return [int(word) for word in log.rpartition(_PREFIX)[2].partition(b"\n")[0].split()]
