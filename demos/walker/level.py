"""The scripts between a dungeon and its explorer: sensors, the hand on the door, the exit.

They keep no memory of where he has been, and dolls work out the sensors' bands.
"""

from dataclasses import replace
from functools import partial

import doomformer as df
from demos.walker import dungeon as plans
from demos.walker.dungeon import GRID, PITCH, SIDES, Dungeon
from demos.walker.explorer import GENTLE, HARD, PLACES
from doomformer import acs

SPEED, REACH, HEADROOM = 10, 96, 64
_ARRIVED, _DOOR_SPEED = 24, 64
_OFFSETS = (0, 0), *((dx * (PITCH // 2 + 32), dy * (PITCH // 2 + 32)) for dx, dy in SIDES)
"""From a room's middle to each of its places. A side's lies just beyond the door."""


class Level:
    """A `world`, with the sensors and actuators that go with it."""

    def __init__(self, dungeon: Dungeon) -> None:
        self.dungeon, sensor = dungeon, df.sense.Sensor
        walls = range(PITCH, GRID * PITCH, PITCH)
        self.sensors = [
            replace(df.sense.x().bands(*(plans.WEST + wall for wall in walls)), name="column"),
            replace(df.sense.y().bands(*(plans.SOUTH + wall for wall in walls)), name="row"),
            *(sensor("door", partial(self._has_door, side)) for side in range(len(SIDES))),
            *(sensor("way", partial(_way_to, place), -180, 180) for place in range(PLACES)),
            df.sense.bearing(seen=True),
            df.sense.distance(seen=True).bands(df.sense.FAR),
            sensor("off middle", lambda around: around.distance_to(*_place(0)), 0, PITCH).bands(_ARRIVED),
            sensor("out of reach", lambda around: self._nearest_door(around)[1], 0, PITCH).bands(REACH),
            sensor("headroom", self._headroom, 0, 255).bands(HEADROOM),
        ]
        self.actuators = [
            *(df.act.Turn(side * degrees) for degrees in (HARD, GENTLE) for side in (1, -1)),
            df.act.Fire("chaingun"),
            df.act.Script(self._open),
            df.act.Move(SPEED),
        ]
        self.notes = [sensor("finished", lambda _: self._finished), df.sense.kills(), df.sense.health()]

    def __call__(self, world: df.World) -> None:
        dungeon, self._world = self.dungeon, world
        world.title = dungeon.name
        self._doors = list(zip(plans.build(dungeon, world), map(plans.threshold, dungeon.doors), strict=True))
        doorways = {*dungeon.doors, *(door[::-1] for door in dungeon.doors)}
        cells = [(x, y) for y in range(GRID) for x in range(GRID)]
        self._doorways = world.scripts.array(
            [int(((x, y), (x + dx, y + dy)) in doorways) for x, y in cells for dx, dy in SIDES]
        )

        self._finished, (x, y) = world.variable(), plans.middle(dungeon.exit)
        world.follow(world.inside((x - 32, y - 32, x + 32, y + 32)), on=self._leave)
        health = acs.get_actor_property(0, acs.APROP_HEALTH)
        world.every_tic().hud(dungeon.name, "   health ", health, id=1, y=0.03, colour="gold")

    def _has_door(self, side: int, _: df.sense.Surroundings) -> acs.Value:
        column, row = _cell()
        return self._doorways[(row * GRID + column) * len(SIDES) + side]

    def _nearest_door(self, around: df.sense.Surroundings) -> tuple[acs.Variable, acs.Variable]:
        """Its tag, and how far it is."""
        script = around.script
        nearest, least = script.local(0), script.local(GRID * PITCH)
        for tag, at in self._doors:
            distance = around.distance_to(*map(acs.fixed, at))
            with script.if_(distance < least):
                script.set(nearest, tag)
                script.set(least, distance)
        return nearest, least

    def _headroom(self, around: df.sense.Surroundings) -> acs.Value:
        return acs.get_sector_ceiling_z(self._nearest_door(around)[0]) >> 16

    def _open(self, script: acs.Script) -> None:
        tag, _ = self._nearest_door(df.sense.Surroundings(self._world, script))
        script.special(acs.Special.DOOR_OPEN, tag, _DOOR_SPEED)

    def _leave(self, script: acs.Script) -> None:
        script.set(self._finished, 1)
        script.hud("EXIT", id=2, y=0.4, colour="green")
        script.delay(6)
        script.special(acs.Special.EXIT_NORMAL)


def _cell() -> tuple[acs.Value, acs.Value]:
    """The column and row of the room that he is in."""
    x, y = acs.get_actor_x(0) >> 16, acs.get_actor_y(0) >> 16
    return (x - plans.WEST) // PITCH, (y - plans.SOUTH) // PITCH


def _place(place: int) -> tuple[acs.Value, acs.Value]:
    (x, y), (dx, dy) = plans.middle(_cell()), _OFFSETS[place]
    return (x + dx) << 16, (y + dy) << 16


def _way_to(place: int, around: df.sense.Surroundings) -> acs.Value:
    return around.bearing_of(*_place(place))
