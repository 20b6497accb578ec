"""What the HUD says of the doll whose lane the player aims at: its name, value and strongest weights."""

import unicodedata

import numpy as np
from PIL import Image

from doomformer.backend.port import UNIT
from doomformer.circuit.netlist import places_in_runs
from doomformer.circuit.weights import weights_of
from doomformer.exhibits.desk.board import HEIGHT, WIDTH, Board, Sight
from doomformer.exhibits.desk.dolls import FIRST_TIC, Dolls
from doomformer.exhibits.desk.tower import HUD
from doomformer.wad import acs
from doomformer.world import art
from doomformer.world.floors import Labels, doll_names
from doomformer.world.scenery import ARENA_FLOOR

_WEIGHTS = 3
_KNEE = 12
"""The height above the floor at which the line of sight picks a lane."""
_NEAR = 56
_NAME_ID, _WEIGHTS_ID, _GROUND_ID = 2, 3, 4


def inspect_dolls(board: Board, dolls: Dolls, labels: Labels) -> None:
    world, netlist, scripts = dolls.world, dolls.netlist, dolls.world.scripts
    name_of, find = _namer(dolls, labels), _finder(dolls)
    strongest, table = weights_of(netlist, _WEIGHTS), np.zeros((2, netlist.size, _WEIGHTS), np.int64)
    table[:, strongest.dst, places_in_runs(strongest.dst)] = strongest.src, strongest.weight
    sources, weights = (scripts.array(own.ravel().tolist()) for own in table)
    divisor = np.ones(netlist.size, np.int64)
    for value in netlist.values.values():
        divisor[value.dolls] = value.divisor
    divisors = scripts.array(divisor.tolist())

    say = scripts.script(args=1)
    (doll,) = say.args
    line = say.local("")
    with say.count(_WEIGHTS * (doll + 1), start=_WEIGHTS * doll) as at, say.if_(weights[at]):
        plus = say.local("")
        with say.if_(weights[at] > 0):
            say.set(plus, "+")
        source = acs.Text(acs.execute_with_result(name_of, sources[at]))
        say.set(line, acs.string(acs.Text(line), " ", acs.Text(plus), weights[at], " ", source, " "))
    dolls.visit(say, doll)
    count = say.local(dolls.counts(doll, acs.get_actor_x(0)) + dolls.lo[doll])
    whole = (count - (count < 0) * (divisors[doll] - 1)) // divisors[doll]
    say.do(acs.set_hud_size(*HUD, 0))
    say.do(acs.set_font(board.add(Image.new("RGB", (HUD[0] - 80, 28), art.PANEL))))
    say.hud("A", id=_GROUND_ID, x=HUD[0] / 2, y=HUD[1] - 19.0, colour="untranslated", seconds=0.1)
    say.do(acs.set_font("CONFONT"))
    title, middle = acs.Text(acs.execute_with_result(name_of, doll)), HUD[0] / 2 + 0.4
    say.hud(title, " = ", whole, id=_NAME_ID, x=middle, y=HUD[1] - 25.0, colour="gold", seconds=0.1)
    say.hud(acs.Text(line), id=_WEIGHTS_ID, x=middle, y=HUD[1] - 13.0, colour="white", seconds=0.1)

    script = world.every_tic()
    sight = Sight(script)
    sees_the_pit = (board.over((0, 0, WIDTH, HEIGHT)) == 0) & (sight.fall > acs.fixed(0.04))
    with script.if_(sees_the_pit & (acs.timer() > FIRST_TIC)):
        away = script.local(acs.fixed_div(sight.z - ARENA_FLOOR - _KNEE, sight.fall))
        x, y = sight.x + acs.fixed_mul(away, sight.east), sight.y + acs.fixed_mul(away, sight.north)
        found = script.local(acs.execute_with_result(find, x, y))
        with script.if_(found >= 0):
            script.do(acs.execute_with_result(say, found))


def _finder(dolls: Dolls) -> acs.Script:
    """The script that gives the doll whose lane is nearest to a point, or -1 if none is near."""
    placement, netlist, scripts = dolls.world.placement, dolls.netlist, dolls.world.scripts
    order = np.argsort(placement.y, kind="stable")
    by_y, ys = scripts.array(order.tolist()), scripts.array(placement.y[order].tolist())
    east = scripts.array(np.ceil(placement.x(order, netlist.hi[order])).astype(np.int64).tolist())
    script = scripts.script(args=2)
    (x, y), first, last = script.args, script.local(0), script.local(netlist.size)
    with script.while_(first < last):
        middle = script.local((first + last) // 2)
        with script.if_(ys[middle] < y - _NEAR):
            script.set(first, middle + 1)
        with script.else_():
            script.set(last, middle)
    best, nearest = script.local(-1), script.local(2 * _NEAR**2)
    with script.while_((first < netlist.size) & (ys[first] <= y + _NEAR)):
        before, past = script.local(dolls.west[by_y[first]] // UNIT - x), script.local(x - east[first])
        across, along = script.local(before * (before > 0) + past * (past > 0)), script.local(ys[first] - y)
        with script.if_((across <= _NEAR) & (across * across + along * along < nearest)):
            script.set(best, by_y[first])
            script.set(nearest, across * across + along * along)
        script.set(first, first + 1)
    script.stop(best)
    return script


def _namer(dolls: Dolls, labels: Labels) -> acs.Script:
    """The script that gives a doll's name. One without is called by its number, as in error messages."""
    netlist, scripts = dolls.netlist, dolls.world.scripts
    named = doll_names(netlist, np.arange(netlist.size), labels)
    texts = scripts.array(
        _plain(named.get(doll, netlist.layers[netlist.layer[doll]])) for doll in range(netlist.size)
    )
    has_name = scripts.array(int(doll in named) for doll in range(netlist.size))
    script = scripts.script(args=1)
    (doll,) = script.args
    with script.if_(has_name[doll]):
        script.stop(texts[doll])
    script.stop(acs.string("doll ", doll, " of ", acs.Text(texts[doll])))
    return script


def _plain(name: str) -> str:
    """The game's own font has only ASCII."""
    letters = (c for c in unicodedata.normalize("NFKD", name[:32]) if not unicodedata.combining(c))
    return "".join(c if " " <= c <= "~" else "?" for c in letters)
