"""A round yard in which demons keep coming, faster and faster, until they get him. Then he starts again."""

import math

import doomformer as df
from doomformer import acs

CENTRE, RADIUS = (768, -1024), 560
NORTH_WALL = CENTRE[1] + 480
"""The circle is cut flat here."""
RING = 420
"""How far from the centre demons appear."""
MOST_DEMONS = 12
FIRST_GAP, SHORTEST_GAP, QUICKENING = 104, 20, 4
"""Tics from one demon to the next."""
MARINE = 1
_EVERYBODY, _CANNOT_DIE = 1, 16
_TURN = acs.fixed(1)


class Arena:
    """A `world`. Where the demons of a life appear depends on `seed` and the life's number alone.

    The marine's death would end the level, so he cannot drop below 1 health, and a life ends there.
    """

    def __init__(self, seed: int = 0, live: bool = True, opens_at: int = 0) -> None:
        self.seed, self.live, self.opens_at = seed, live, opens_at
        self.life = df.sense.Sensor("life", lambda _: self._life, 0, 2**30)
        """From 1. It is 0 until the tic `opens_at`."""

    def __call__(self, world: df.World) -> None:
        world.title = "His brain is the level"
        _yard(world)
        tids = [world.site.tag() for _ in range(MOST_DEMONS)]
        world.monsters += tids
        self._demons = world.scripts.array(tids)
        self._life, self._dice, self._due, self._spawned, self._kills = (world.variable() for _ in range(5))

        script, clock = world.every_tic(), world.variable()
        health = acs.get_actor_property(MARINE, acs.APROP_HEALTH)
        kills = df.sense.kills().measure(df.sense.Surroundings(world, script))
        with script.if_((clock == self.opens_at) | (health <= 1)):
            self._begin_life(script)
            script.set(self._kills, kills)
        script.set(clock, clock + 1)
        with script.if_(self._life > 0):
            script.set(self._due, self._due - 1)
            with script.if_(self._due <= 0):
                self._spawn(script)
            script.do(acs.give_inventory("Clip", 1))
            score = "life ", self._life, "   kills ", kills - self._kills, "   health ", health
            script.hud(*score, id=1, y=0.03, colour="gold")

    def _begin_life(self, script: acs.Script) -> None:
        script.set(self._life, self._life + 1)
        script.set(self._dice, self._life * 7919 + self.seed * 104_729 % 2**30)
        script.set(self._due, 0)
        script.set(self._spawned, 0)
        with script.count(MOST_DEMONS) as slot:
            script.special(acs.Special.THING_REMOVE, self._demons[slot])
        script.special(acs.Special.SET_PLAYER_PROPERTY, _EVERYBODY, 1, _CANNOT_DIE)
        script.special(acs.Special.THING_STOP, MARINE)
        script.do(acs.set_actor_property(MARINE, acs.APROP_HEALTH, 100))
        script.do(acs.set_actor_position(MARINE, *map(acs.fixed, CENTRE), 0))
        script.do(acs.set_actor_angle(MARINE, _TURN // 4))

    def _spawn(self, script: acs.Script) -> None:
        """In the place of a corpse. If that demon lives, or the spot is taken, the next tic tries again."""
        tid = self._demons[self._spawned % MOST_DEMONS]
        with script.if_(acs.get_actor_property(tid, acs.APROP_HEALTH) <= 0):
            script.set(self._dice, ((self._dice ^ self._dice >> 15) * 1_103_515_245 + 12_345) & 2**31 - 1)
            way = script.local((self._dice >> 15) & _TURN - 1)
            x, y = acs.fixed(CENTRE[0]) + acs.cos(way) * RING, acs.fixed(CENTRE[1]) + acs.sin(way) * RING
            script.special(acs.Special.THING_REMOVE, tid)
            with script.if_(acs.spawn("Demon", x, y, 0, tid, ((way >> 8) + 128) % 256)):
                script.do(acs.spawn("TeleportFog", x, y, 0))
                if not self.live:
                    script.do(acs.set_actor_property(tid, acs.APROP_SPEED, 0))
                script.set(self._spawned, self._spawned + 1)
                script.set(self._due, FIRST_GAP - QUICKENING * self._spawned)
                with script.if_(self._due < SHORTEST_GAP):
                    script.set(self._due, SHORTEST_GAP)
        with script.else_():
            script.set(self._spawned, self._spawned + 1)


def _yard(world: df.World) -> None:
    for radius, ground in (RADIUS, "RROCK09"), (RING + 32, "FLAT5_7"), (RING - 32, "RROCK09"), (96, "FLAT1"):
        world.room(
            _circle(radius),
            ceiling=176,
            floor_texture=ground,
            ceiling_texture="F_SKY1",
            wall="STONE2",
            light=224,
        )
    world.start(*CENTRE)


def _circle(radius: int) -> list[tuple[int, int]]:
    """Clear of the north wall, or ending on it."""
    cut = math.acos(min((NORTH_WALL - CENTRE[1]) / radius, 1))
    angles = [cut + (math.tau - 2 * cut) * step / 24 for step in range(25 if cut else 24)]
    return [
        (CENTRE[0] + round(radius * math.sin(a)), CENTRE[1] + round(radius * math.cos(a))) for a in angles
    ]
