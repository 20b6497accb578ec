"""The scripts between a dungeon and its explorer: chalk marks, sensors, the hand on the door, the exit."""

from functools import partial

import doomformer as df
from demos.walker import dungeon as plans
from demos.walker.dungeon import GRID, PITCH, SIDES, Dungeon
from demos.walker.explorer import GENTLE, HARD, NO_WAY, PLACES
from doomformer import acs
from doomformer.world.fixtures import DOOR_SPEED
from doomformer.world.sensors import Sensor, Surroundings

SPEED, REACH, HEADROOM = 10, 96, 64
_ARRIVED = 24
_OFFSETS = (0, 0), *((dx * (PITCH // 2 + 32), dy * (PITCH // 2 + 32)) for dx, dy in SIDES)
"""From a room's middle to each of its places. A side's lies just beyond the door."""


class Level:
    """A `world`, with the sensors and actuators that go with it."""

    def __init__(self, dungeon: Dungeon) -> None:
        self.dungeon = dungeon
        self.sensors = [
            *(Sensor("marks", partial(self._marks_at, place), 0, NO_WAY) for place in range(PLACES)),
            *(Sensor("way", partial(self._way_to, place), -180, 180) for place in range(PLACES)),
            df.sense.bearing(seen=True),
            Sensor("danger", lambda around: around.target(seen=True).tid != 0),
            Sensor("blocked", self._blocked),
        ]
        self.actuators = [
            *(df.act.Turn(side * degrees) for degrees in (HARD, GENTLE) for side in (1, -1)),
            df.act.Fire("chaingun"),
            df.act.Script(self._open),
            df.act.Move(SPEED),
        ]
        self.notes = [
            Sensor("room", lambda _: self._room, 0, GRID * GRID),
            Sensor("finished", lambda _: self._finished),
            df.sense.kills(),
            df.sense.health(),
        ]

    def __call__(self, world: df.World) -> None:
        dungeon, self._world = self.dungeon, world
        self._doors = list(zip(plans.build(dungeon, world), map(plans.threshold, dungeon.doors), strict=True))
        marks = [0, *[NO_WAY] * len(SIDES)] * GRID**2
        for door in dungeon.doors:
            for (x, y), (to_x, to_y) in door, door[::-1]:
                marks[_number((x, y)) * PLACES + 1 + SIDES.index((to_x - x, to_y - y))] = 0
        self._marks, self._room = (
            world.scripts.array(marks),
            world.scripts.variable(_number(dungeon.rooms[0])),
        )
        self._chalk(Surroundings(world, world.every_tic()))

        self._finished, (x, y) = world.variable(), plans.middle(dungeon.exit)
        world.follow(world.inside((x - 32, y - 32, x + 32, y + 32)), on=self._leave)
        health = acs.get_actor_property(0, acs.APROP_HEALTH)
        world.every_tic().hud(dungeon.name, "   health ", health, id=1, y=0.03, colour="gold")

    def _chalk(self, around: Surroundings) -> None:
        """A door gets a mark on both sides when he crosses it. A middle counts once in each visit."""
        script = around.script
        column = ((acs.get_actor_x(0) >> 16) - plans.WEST) // PITCH
        room = script.local(_number((column, ((acs.get_actor_y(0) >> 16) - plans.SOUTH) // PITCH)))
        for side, step in enumerate(SIDES):
            with script.if_(room - self._room == _number(step)):
                for at in self._room * PLACES + 1 + side, room * PLACES + 1 + (side + 2) % len(SIDES):
                    script.set(self._marks[at], self._marks[at] + 1)
                script.set(self._marks[room * PLACES], 0)
        script.set(self._room, room)
        with script.if_(around.distance_to(*self._place(0)) < _ARRIVED):
            script.set(self._marks[room * PLACES], NO_WAY)

    def _place(self, place: int) -> tuple[acs.Value, acs.Value]:
        (x, y), (dx, dy) = plans.middle((self._room % GRID, self._room // GRID)), _OFFSETS[place]
        return (x + dx) << 16, (y + dy) << 16

    def _marks_at(self, place: int, _: Surroundings) -> acs.Value:
        return self._marks[self._room * PLACES + place]

    def _way_to(self, place: int, around: Surroundings) -> acs.Value:
        return around.bearing_of(*self._place(place))

    def _within_reach(self, around: Surroundings) -> list[tuple[int, acs.Expr]]:
        return [(tag, around.distance_to(*map(acs.fixed, at)) < REACH) for tag, at in self._doors]

    def _blocked(self, around: Surroundings) -> acs.Value:
        doors = self._within_reach(around)
        return sum(near & (acs.get_sector_ceiling_z(tag) >> 16 < HEADROOM) for tag, near in doors)

    def _open(self, script: acs.Script) -> None:
        for tag, near in self._within_reach(Surroundings(self._world, script)):
            with script.if_(near):
                script.special(acs.Special.DOOR_OPEN, tag, DOOR_SPEED)

    def _leave(self, script: acs.Script) -> None:
        script.set(self._finished, 1)
        script.hud("EXIT", id=2, y=0.4, colour="green")
        script.delay(6)
        script.special(acs.Special.EXIT_NORMAL)


def _number(cell: plans.Cell) -> int:
    return cell[1] * GRID + cell[0]
