"""What scrollers, currents and moving floors do. These maps too run by themselves."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

from doomformer.backend.triggers import Triggers
from doomformer.verify.facts.rig import Doll, Rig, probe
from doomformer.verify.survey.start import PUSH_BIT
from doomformer.wad import acs
from doomformer.wad.specials import Special

_BELT, _OTHER_BELT, _CURRENT = 70_000, 70_256, 9
_CONTROL, _PLANE, _OTHER_PLANE, _STARTER = range(10, 14)
_AT_ONCE = 8 * 16_000
_GRAIN = 1 / 64
"""The length of a scroller line that carries by 3 / 65,536 for each unit."""


def _scroller(rig: Rig, control: int, rate: int, tag: int = _BELT, mode: int = 1) -> None:
    """It scrolls by rate / 32 for each unit that the control rises."""
    rig.hidden_line(
        control, special=Special.SCROLL_FLOOR, arg0=tag, arg1=mode, arg2=1, arg3=128 + rate, arg4=128
    )


def _scroller_of_length(rig: Rig, control: int, length: float) -> None:
    rig.hidden_line(control, length, special=Special.SCROLL_FLOOR, arg0=_BELT, arg1=5, arg2=1)


def _rider(rig: Rig, *tags: int) -> Doll:
    rig.rail(doll := rig.doll(2048), -2000, 2000, *tags or [_BELT])
    return doll


def _order(plane: int, height: int) -> dict[str, Any]:
    return {"special": Special.FLOOR_MOVE_TO_VALUE, "arg0": plane, "arg1": _AT_ONCE, "arg2": height}


def _move(rig: Rig, plane: int, height: int) -> None:
    """And wait until the riders have been carried."""
    rig.story.special(Special.FLOOR_MOVE_TO_VALUE, plane, _AT_ONCE, height)
    rig.tic(3)


def _expect_height(rig: Rig, tag: int, height: int) -> None:
    rig.expect(acs.get_sector_floor_z(tag) >> 16, height)


def _link(rig: Rig, leader: int, follower: int) -> None:
    rig.hidden_line(leader, special=Special.SECTOR_SET_LINK, arg1=follower, arg3=1)


def on_a_tread(rig: Rig) -> Doll:
    """A rider whose belt runs at 1,536 units a tic against a current."""
    rider, switch, starter = _rider(rig), rig.doll(), rig.hidden_sector(_STARTER)
    rig.rail(rider, -2000, 2000, _CURRENT)
    _scroller(rig, starter, 4096, mode=2)
    for _ in range(6):
        rig.hidden_line(starter, special=Special.SECTOR_SET_CURRENT, arg0=_CURRENT, arg1=-32_768)
    rig.lines(switch, 1, **_order(_STARTER, 128))
    pushing = Triggers(rig.textmap, replace(rig.floor, tag=0, special=PUSH_BIT))
    rig.lines(switch, 1, by=pushing, special=Special.FLOOR_TRANSFER_TRIGGER, arg0=_CURRENT)
    rig.push(switch, 1)
    rig.tic(3)
    return rider


@probe("A scroller line carries on each sector with its tag, by its control's moves, and scrollers add up.")
def tagged_belts(rig: Rig) -> None:
    control = rig.hidden_sector(_CONTROL, floor=-16_000)
    riders = _rider(rig, _BELT), _rider(rig, 50, _BELT, _OTHER_BELT), _rider(rig, _BELT + 512)
    _scroller(rig, control, 32)
    _scroller(rig, control, 64, _OTHER_BELT)
    for rise in 32, -64:
        _move(rig, _CONTROL, rise - 16_000)
        for rider, weight in zip(riders, (1, 3, 0), strict=True):
            rig.expect_at(rider, 3 * weight * rise // 32)


@probe("A scroller's rate is a 32nd of its argument less 128, or of its line's length, fractions and all.")
def scroller_rates(rig: Rig) -> None:
    rider = _rider(rig)
    _scroller(rig, rig.hidden_sector(_CONTROL), -3072)
    _scroller_of_length(rig, rig.hidden_sector(_PLANE), -127 - _GRAIN)
    _move(rig, _CONTROL, 1)
    rig.expect_at(rider, -9)
    _move(rig, _PLANE, 5)
    rig.expect(rider.moved, acs.fixed(-9) - 3 * 5 * (127 * 64 + 1))


@probe("A floor that a doll sets carries in the next tic, in one move with that tic's thrusts.")
def tic_order(rig: Rig) -> None:
    rider, source, witness = _rider(rig), rig.doll(), rig.doll()
    _scroller(rig, rig.hidden_sector(_CONTROL), 1024)
    later = _rider(rig)
    rig.lines(source, 1, **_order(_CONTROL, 10))
    rig.wire(source, 1, rider, -28)
    for at in 20, -20:
        rig.lines(rider, at, eastward=at > 0, special=Special.THRUST_THING, arg1=1, arg2=1, arg3=witness.tid)
    rig.push(source, 1)
    for carried in 0, 1, 1:
        rig.expect_at(rider, 2 * carried)
        rig.expect_at(later, 30 * carried)
        rig.tic()
    rig.expect_at(witness, 0)


@probe("A doll rides a sector with no area for as long as one of its lines runs under the doll's box.")
def rail(rig: Rig) -> None:
    rig.rail(rider := rig.doll(), -1, 15, _BELT)
    _scroller(rig, rig.hidden_sector(_CONTROL), 1024)
    for height, place in (10, 30), (11, 33), (12, 33):
        _move(rig, _CONTROL, height)
        rig.expect_at(rider, place)


@probe("On two belts at once it gets their average.")
def two_belts(rig: Rig) -> None:
    rig.rail(rider := _rider(rig), -100, 100, _OTHER_BELT)
    _scroller(rig, control := rig.hidden_sector(_CONTROL), 1024)
    _scroller(rig, control, 3072, _OTHER_BELT)
    _move(rig, _CONTROL, 1)
    rig.expect_at(rider, 6)


@probe("A doll moves by 3/32 of its belt's speed, but by all of a speed of up to 2/3.")
def slow_belt(rig: Rig) -> None:
    rider = _rider(rig)
    _scroller(rig, rig.hidden_sector(_CONTROL), 1)
    _move(rig, _CONTROL, 21)
    rig.expect(rider.moved, acs.fixed(21 / 32))
    _move(rig, _CONTROL, 43)
    rig.expect(rider.moved, acs.fixed(21 / 32 + 22 / 32 * 3 / 32))


@probe("A current that starts in the same tic cancels a belt's tread, and the slightest carry is then exact.")
def tread(rig: Rig) -> None:
    rider = on_a_tread(rig)
    rig.expect_at(rider, 0)
    _scroller_of_length(rig, rig.hidden_sector(_CONTROL), _GRAIN)
    for height in 1, -2:
        _move(rig, _CONTROL, height)
        rig.expect(rider.moved, 3 * height)


@probe("On a tread, a carry of nearly 1,536 units is exact either way, though its terms are far larger.")
def widest_carry(rig: Rig) -> None:
    rider, control = on_a_tread(rig), rig.hidden_sector(_CONTROL)
    for rate in 500_000, 64 - 500_000:
        _scroller(rig, control, rate)
    for height in 8191, 0:
        _move(rig, _CONTROL, height)
        rig.expect(rider.moved, 3 * 4096 * height)


@probe("In ViZDoom a belt's speed wraps round at 32,768.", any_port=False)
def carry_wraps(rig: Rig) -> None:
    rider = _rider(rig)
    _scroller(rig, rig.hidden_sector(_CONTROL), 1024)
    _move(rig, _CONTROL, 2048 - 1)
    rig.expect_at(rider, -3)


def _just_past_a_line(rig: Rig, wanted: int) -> None:
    source, target = rig.doll(), rig.doll()
    rig.wire(source, 1, target, 1)
    for move, reached in (acs.fixed(0.5) - 1, 0), (2, wanted), (-2, 0):
        rig.story.do(acs.set_actor_velocity(source.tid, move, 0, 0))
        rig.tic()
        rig.expect_at(target, reached)


@probe("With compat_pointonline, an upright line fires once a doll is 1/65,536 of a unit past it.")
def exact_lines(rig: Rig) -> None:
    rig.mapinfo += " compat_pointonline = 1"
    _just_past_a_line(rig, 1)


@probe("Without it, ViZDoom misses so slight a crossing.", any_port=False)
def coarse_lines(rig: Rig) -> None:
    _just_past_a_line(rig, 0)


@probe(
    "A floor moves 16,000 units in the tic in which a doll orders it, and takes another order in the next."
)
def instant_floor(rig: Rig) -> None:
    rig.hidden_sector(_PLANE)
    source = rig.doll()
    for at, (before, height) in enumerate(pairwise((0, 16_000, 0, -16_000, 0)), 1):
        rig.lines(source, at, **_order(_PLANE, height))
        rig.push(source, 1)
        _expect_height(rig, _PLANE, before)  # scripts take their turn before a new mover


def _first_order(rig: Rig, start: int, move: int, places: list[int], wanted: int) -> None:
    """Lines at these places, in this order in the map, each of which orders its place as the height."""
    source, _ = rig.doll(start), rig.hidden_sector(_PLANE)
    for place in places:
        rig.lines(source, place, **_order(_PLANE, place))
    rig.push(source, move)
    rig.tic(2)
    _expect_height(rig, _PLANE, wanted)


@probe("A floor takes only the first order of a tic, and in a move of 15 units the map's last line is first.")
def first_order(rig: Rig) -> None:
    _first_order(rig, 300, 15, [1, 15, 9], 9)


@probe("A longer move is made in strides, and the lines of each fire before those of the next.")
def strides(rig: Rig) -> None:
    _first_order(rig, 300, 16, [1, 16], 1)


@probe("Within a stride, lines in an eastern cell of the blockmap fire before those in a western.")
def blockmap_cells(rig: Rig) -> None:
    _first_order(rig, 250, 15, [10, 2], 10)


@probe("A floor that is linked to several planes moves by the sum of their moves, and links do not chain.")
def links(rig: Rig) -> None:
    plane, other, control, _ = map(rig.hidden_sector, (_PLANE, _OTHER_PLANE, _CONTROL, _STARTER))
    for leader, follower in (plane, _CONTROL), (other, _CONTROL), (control, _STARTER):
        _link(rig, leader, follower)
    source = rig.doll()
    rig.lines(source, 1, **_order(_PLANE, 700))
    rig.lines(source, 1, **_order(_OTHER_PLANE, -30))
    rig.push(source, 1)
    rig.tic()
    _expect_height(rig, _CONTROL, 670)
    _expect_height(rig, _STARTER, 0)


@probe("A plane does not move if that would take a linked floor through its ceiling.")
def link_ceiling(rig: Rig) -> None:
    rig.hidden_sector(_CONTROL, floor=16_000)
    _link(rig, rig.hidden_sector(_PLANE), _CONTROL)
    _move(rig, _PLANE, 2)
    _expect_height(rig, _PLANE, 0)
