"""The script that joins a policy to the marine. It copies numbers, and chooses nothing.

It runs after the dolls in every tic. First it acts on their winner. Then it measures, and writes the raw
measurements for their next turn. So an action comes one tic after the measurements that led to it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from doomformer.errors import InputError
from doomformer.nets.sensing import MEASURED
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
    """One for each of the net's `MEASURED` dolls."""
    actions: Sequence[Sequence[Actuator]]
    notes: Sequence[Sensor] = ()
    """Measured for the host alone."""
    delay: int = 0
    awake: Sensor | None = None

    def attach(self, world: World) -> None:
        script, taken = world.every_tic(), world.variable()
        self._act(world, script, taken)
        around = Surroundings(world, script)
        readings = [sensor.measure(around) for sensor in (*self.sensors, *self.notes)]
        for index, reading in enumerate(readings[: len(self.sensors)]):
            world.write(script, MEASURED, reading, index)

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


def read_report(log: bytes) -> list[int]:
    """The action taken, then the sensors and the notes."""
    return [int(word) for word in log.rpartition(_PREFIX)[2].partition(b"\n")[0].split()]
