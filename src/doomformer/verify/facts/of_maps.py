"""What dolls, lines and scripts do. These maps run by themselves, so they can be tried in any port."""

import numpy as np

from doomformer.verify.facts.rig import BOOTED_FLOOR, DOOR_TAG, PLAYER, Rig, probe
from doomformer.wad import acs
from doomformer.wad.expressions import Function
from doomformer.wad.specials import Special

_stands_on = Function(339, "tid texture")
_MAP_SPOT, _SPAWN_CLIP = 9001, 11


@probe("Every player start but the last is a doll; the last is the player.")
def last_start(rig: Rig) -> None:
    doll = rig.doll(x=500)
    rig.expect_at(doll, 0)
    rig.story.do(acs.set_activator(0, acs.AAPTR_PLAYER1))
    rig.expect(acs.get_actor_y(0) >> 16, PLAYER[1])


@probe("A conveyor carries each doll over its own TID line, and a transfer stops it.")
def boot(rig: Rig) -> None:
    dolls = rig.doll(), rig.doll()
    rig.tic(5)
    for doll in dolls:
        rig.expect(acs.get_actor_y(doll.tid) - acs.fixed(doll.y), acs.fixed(3 / 8))


@probe("The transfer also replaces the floor's texture.")
def transfer_texture(rig: Rig) -> None:
    rig.expect(_stands_on(rig.doll().tid, BOOTED_FLOOR))


@probe("On a floor of no friction a doll moves by exactly its thrust, and stops dead.")
def dead_stop(rig: Rig) -> None:
    doll = rig.doll()
    rig.push(doll, 7)
    rig.expect_at(doll, 7)
    rig.tic(3)
    rig.expect_at(doll, 7)


@probe("Without the sector's friction bit it slides on.")
def friction_bit(rig: Rig) -> None:
    rig.friction, doll = 0, rig.doll()
    rig.push(doll, 7)
    rig.tic(3)
    rig.expect(doll.moved > acs.fixed(14))


@probe("A thrust on a later doll acts in the same tic, at any depth.")
def same_tic(rig: Rig) -> None:
    dolls = [rig.doll() for _ in range(10)]
    for depth in range(1, 10):
        rig.wire(dolls[depth - 1], depth, dolls[depth], depth + 1)
    rig.push(dolls[0], 1)
    rig.expect_at(dolls[-1], 10)


@probe("A thrust on an earlier doll acts in the next tic.")
def next_tic(rig: Rig) -> None:
    earlier, later = rig.doll(), rig.doll()
    rig.wire(later, 1, earlier, 5)
    rig.push(later, 1)
    rig.expect_at(earlier, 0)
    rig.tic()
    rig.expect_at(earlier, 5)


@probe("A doll's thrust on itself is lost.")
def self_edge(rig: Rig) -> None:
    doll = rig.doll()
    rig.wire(doll, 1, doll, 5)
    rig.push(doll, 1)
    rig.tic(2)
    rig.expect_at(doll, 1)


@probe("A pair of one-way lines at a half unit undo each other, again and again.")
def line_pair(rig: Rig) -> None:
    source, target = rig.doll(), rig.doll()
    rig.wire(source, 2, target, -9)
    for move, wanted in ((1, 0), (1, -9), (-1, 0), (40, -9), (-60, 0)):
        rig.push(source, move)
        rig.expect_at(target, wanted)


@probe("Lines may coincide, with no segs and with their sides in filler sectors.")
def coincident_lines(rig: Rig) -> None:
    source, target = rig.doll(), rig.doll()
    rig.wire(source, 1, target, np.resize([2, -1, -1, 1], 18_000))
    rig.push(source, 1)
    rig.expect_at(target, 4500)


@probe("One line across many lanes fires for each doll that crosses it.")
def shared_line(rig: Rig) -> None:
    column, target = [rig.doll(y=64 + 36 * row) for row in range(20)], rig.doll(x=500, y=900)
    rig.lines(column[0], 1, north=36 * 19 + 8, special=Special.THRUST_THING, arg1=3, arg2=1, arg3=target.tid)
    for doll in column[1:]:
        rig.story.special(Special.THRUST_THING, 0, 1, 1, doll.tid)
    rig.tic()
    rig.expect_at(target, 3 * 19)


@probe("A line can give one doll the TID of another. A thrust then moves both, and pointers still find each.")
def shared_tid(rig: Rig) -> None:
    source, first, second = rig.doll(), rig.doll(), rig.doll(x=500)
    rig.story.do(acs.set_activator(source.tid))
    rig.story.do(acs.set_pointer(acs.AAPTR_TRACER, second.tid))
    rig.lines(source, 1, special=Special.THING_CHANGE_TID, arg0=second.tid, arg1=first.tid)
    rig.wire(source, 2, first, 7)
    for _ in range(2):
        rig.push(source, 1)
    rig.story.do(acs.set_activator(0, acs.AAPTR_TRACER))
    rig.expect(acs.get_actor_x(0) >> 16, second.x + 7)
    rig.story.special(Special.THING_CHANGE_TID, 0, second.tid)
    rig.expect_at(first, 7)


@probe("Thrusts of 100,000 that add up to 60 million on the way are exact if the total fits.")
def partial_sums(rig: Rig) -> None:
    source, target = rig.doll(), rig.doll()
    rig.wire(source, 1, target, np.repeat([100_000, -100_000, 3], [600, 600, 1]))
    rig.push(source, 1)
    rig.expect_at(target, 3)


@probe("A thrust without the no-limit argument is cut to 30 units.")
def speed_limit(rig: Rig) -> None:
    doll = rig.doll()
    rig.story.special(Special.THRUST_THING, 0, 100, 0, doll.tid)
    rig.tic()
    rig.expect_at(doll, 30)


def _leap(rig: Rig, start: int, length: int) -> None:
    source, target = rig.doll(start), rig.doll()
    for at in np.linspace(1, length, 50, dtype=int).tolist():
        rig.wire(source, at, target, 1)
    for move in (length, -length):
        rig.push(source, move)
        rig.expect_at(source, max(move, 0))
        rig.expect_at(target, 50 * (move > 0))


@probe("A move of 5,000 units takes one tic and misses no line.")
def long_move(rig: Rig) -> None:
    _leap(rig, 8192, 5000)


@probe("In ViZDoom so does one of 31,000.", any_port=False)
def longest_move(rig: Rig) -> None:
    _leap(rig, 128, 31_000)


@probe("Dolls 32 apart in a row, or in rows 33 apart, do not meet. Any nearer, a move is lost for good.")
def spacing(rig: Rig) -> None:
    doll = rig.doll(100, 64)
    rig.doll(200, 97)
    rig.doll(300, 64)
    rig.push(doll, 168)
    rig.expect_at(doll, 168)
    rig.push(doll, 1)
    rig.tic()
    rig.expect_at(doll, 168)


@probe("TIDs have 32 bits, and two in one hash chain stay apart.")
def wide_tids(rig: Rig) -> None:
    source, target, bystander = rig.doll(), rig.doll(tid=2**30 + 5), rig.doll(tid=5)
    rig.wire(source, 1, target, 4)
    rig.push(source, 1)
    rig.expect_at(target, 4)
    rig.expect_at(bystander, 0)


@probe("A line that spawns a thing cancels other lines of the same step.", any_port=False)
def spawn_cancels(rig: Rig) -> None:
    source, target = rig.doll(), rig.doll()
    skills = {f"skill{skill}": True for skill in range(1, 6)}
    rig.textmap.add("thing", x=512, y=-128, type=_MAP_SPOT, id=7, single=True, **skills)
    rig.wire(source, 1, target, 1)
    rig.lines(source, 1, special=Special.THING_SPAWN, arg0=7, arg1=_SPAWN_CLIP)
    rig.wire(source, 1, target, 1)
    rig.push(source, 1)
    rig.expect_at(target, 1)


@probe("A line changes a light in the same tic, and a light can hold more than 255.")
def light_mirror(rig: Rig) -> None:
    doll = rig.doll()
    rig.lines(doll, 1, special=Special.LIGHT_RAISE_BY_VALUE, arg0=DOOR_TAG, arg1=1000)
    before = rig.story.local(acs.get_sector_light_level(DOOR_TAG))
    rig.push(doll, 1)
    rig.expect(acs.get_sector_light_level(DOOR_TAG) - before, 1000)


@probe("An order to a moving door is lost.")
def busy_door(rig: Rig) -> None:
    for special, tics in ((Special.DOOR_OPEN, 2), (Special.DOOR_CLOSE, 10)):
        rig.story.special(special, DOOR_TAG, 64)
        rig.tic(tics)
    rig.expect(acs.get_sector_ceiling_z(DOOR_TAG) > acs.fixed(90))


@probe("A thrust on the real player carries him between 10 and 11 times its force.")
def player_slides(rig: Rig) -> None:
    rig.story.do(acs.set_activator(0, acs.AAPTR_PLAYER1))
    rig.story.special(Special.THRUST_THING, 0, 10, 1, 0)
    rig.tic(60)
    rig.expect(((acs.get_actor_x(0) >> 16) - PLAYER[0]) // 10, 10)


@probe("A script can set a doll's velocity, and the last setting wins.")
def set_velocity(rig: Rig) -> None:
    doll = rig.doll()
    for units in (9, 200):
        rig.story.do(acs.set_actor_velocity(doll.tid, acs.fixed(units), 0, 0))
    rig.tic(2)
    rig.expect_at(doll, 200)


@probe("A script can walk from doll to doll along their tracer pointers.")
def pointer_walk(rig: Rig) -> None:
    first, second = rig.doll(), rig.doll()
    rig.story.do(acs.set_activator(first.tid))
    rig.story.do(acs.set_pointer(acs.AAPTR_TRACER, second.tid))
    rig.tic()
    rig.story.do(acs.set_activator(0, acs.AAPTR_TRACER))
    rig.expect(acs.activator_tid(), second.tid)


@probe("The engine ends a script that runs on without a delay.")
def runaway_script(rig: Rig) -> None:
    rounds, busy = rig.module.variable(), rig.module.script()
    with busy.while_(rounds < 2_000_000):
        busy.set(rounds, rounds + 1)
    rig.story.special(Special.ACS_EXECUTE_WITH_RESULT, busy.number)
    rig.expect((rounds > 100_000) & (rounds < 2_000_000))
