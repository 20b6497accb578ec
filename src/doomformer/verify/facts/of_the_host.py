"""What the player, the settings and ViZDoom's own interface do. Python drives these."""

import time
from pathlib import Path

import numpy as np
import psutil

from doomformer.engine.game import Game
from doomformer.errors import EngineError
from doomformer.verify.facts.of_conveyors import on_a_tread
from doomformer.verify.facts.rig import Doll, Rig, probe
from doomformer.wad import acs
from doomformer.wad.plan import Edge
from doomformer.wad.specials import Special

_SAY, _OTHER = 1, 2


def _reporting(rig: Rig, doll: Doll) -> Doll:
    rig.module.script(args=1, number=_SAY).log(
        "at ", doll.moved + acs.fixed(0.5) >> 16, " ", acs.get_actor_y(doll.tid) >> 16
    )
    return doll


def _pushed(game: Game, doll: Doll, force: int = 0, tics: int = 1) -> int | None:
    """How far east the doll is after a push. None if it has left its row."""
    game.send(b"special %d 0 %d 1 %d" % (Special.THRUST_THING, force, doll.tid))
    if tics > 1:
        game.advance(tics - 1)
    game.request(_SAY, 0)
    east, y = map(int, game.advance().rpartition(b"at ")[2].split()[:2])
    return east if y == doll.y else None


def _with_objects(rig: Rig) -> None:
    rig.setup = lambda doom: doom.set_objects_info_enabled(True)


def _objects_x(game: Game) -> list[float]:
    game.advance(draw=True)
    state = game.doom.get_state()
    return [thing.position_x for thing in (state and state.objects) or []]


@probe("A sector with over 32,767 lines stops the map from loading.", any_port=False)
def sector_lines(rig: Rig) -> None:
    side = rig.textmap.add("sidedef", sector=rig.textmap.add("sector", **rig.floor.fields()))
    first = rig.textmap.add("vertex", x=np.array([900, 901]), y=900)
    rig.textmap.add("linedef", v1=np.full(33_000, first), v2=first + 1, sidefront=side, sideback=side)
    rig.expected = [EngineError.__name__]


@probe("The dolls compute in a map with no scripts at all.", any_port=False)
def no_scripts(rig: Rig) -> None:
    rig.has_scripts, source, target = False, rig.doll(), rig.doll(x=1000)
    rig.wire(source, 1, target, 234)
    _with_objects(rig)

    @rig.expect_of_host(1234)
    def _(game: Game) -> list[object]:
        game.send(b"special %d 0 1 1 %d" % (Special.THRUST_THING, source.tid))
        return [max(_objects_x(game))]


def _crouching(rig: Rig, wanted: int) -> None:
    doll = _reporting(rig, rig.doll())

    @rig.expect_of_host(wanted)
    def _(game: Game) -> list[object]:
        game.press("crouch")
        game.advance(10)
        return [_pushed(game, doll, 100)]


@probe("While the player crouches, every doll is cut to 30 units a tic.", any_port=False)
def crouch(rig: Rig) -> None:
    rig.mapinfo = "allowcrouch"
    _crouching(rig, 30)


@probe("MAPINFO's nocrouch prevents that.", any_port=False)
def nocrouch(rig: Rig) -> None:
    _crouching(rig, 100)


@probe("compat_wallrun 1 cuts a move to 30 units, and var_friction 0 lets a doll slide.", any_port=False)
def hostile_settings(rig: Rig) -> None:
    doll = _reporting(rig, rig.doll())

    @rig.expect_of_host(30, True)
    def _(game: Game) -> list[object]:
        game.send(b"compat_wallrun 1")
        game.advance(2)
        capped = _pushed(game, doll, 100)
        game.send(b"compat_wallrun 0\nvar_friction 0")
        game.advance(2)
        return [capped, (_pushed(game, doll, 10, tics=5) or 0) > 60]


@probe("With var_pushers 0 no current flows, and a tread carries its rider off.", any_port=False)
def pushers_off(rig: Rig) -> None:
    rider = _reporting(rig, on_a_tread(rig))

    @rig.expect_of_host(0, True)
    def _(game: Game) -> list[object]:
        held = _pushed(game, rider, tics=rig.tics)
        game.send(b"var_pushers 0")
        return [held, (_pushed(game, rider, tics=5) or 0) >= 1536]


@probe("With compat_ravenscroll 1 the boot's conveyor runs at another speed.", any_port=False)
def raven_scroll(rig: Rig) -> None:
    doll = rig.doll()
    rig.setup = lambda doom: doom.add_game_args("+compat_ravenscroll 1")
    rig.expect(acs.get_actor_y(doll.tid) - acs.fixed(doll.y) > acs.fixed(3 / 4))


def _shooting(rig: Rig, wanted: int | None) -> None:
    doll = _reporting(rig, rig.doll())

    @rig.expect_of_host(wanted)
    def _(game: Game) -> list[object]:
        game.press("fire")
        return [_pushed(game, doll, tics=50)]


@probe("A shot through a blocking line knocks a doll out of its row.", any_port=False)
def stray_shot(rig: Rig) -> None:
    rig.window = Edge(line={"blocking": True})
    _shooting(rig, None)


@probe("A blockeverything line stops the shot.", any_port=False)
def safe_window(rig: Rig) -> None:
    _shooting(rig, 0)


@probe("Use, jump, god, noclip, fly and freeze leave the dolls exact.", any_port=False)
def harmless_play(rig: Rig) -> None:
    source, target = rig.doll(), _reporting(rig, rig.doll())
    rig.wire(source, 1, target, 77)

    @rig.expect_of_host(*[77, 0] * 4)
    def _(game: Game) -> list[object]:
        seen: list[object] = []
        game.press("use", "jump")
        for cheat in (b"god", b"noclip", b"fly", b"freeze"):
            game.send(cheat)
            for move in (1, -1):
                game.send(b"special %d 0 %d 1 %d" % (Special.THRUST_THING, move, source.tid))
                seen.append(_pushed(game, target, tics=3))
        return seen


@probe("`special` runs a script before the dolls' turns, and `puke` after them.", any_port=False)
def write_then_read(rig: Rig) -> None:
    source, target = rig.doll(), _reporting(rig, rig.doll())
    rig.wire(source, 1, target, 8)
    rig.module.script(number=_OTHER).special(Special.THRUST_THING, 0, 1, 1, source.tid)

    @rig.expect_of_host(8)
    def _(game: Game) -> list[object]:
        game.send(b"special %d %d" % (Special.ACS_EXECUTE_WITH_RESULT, _OTHER))
        return [_pushed(game, target)]


@probe("Several pukes in one tic run in reverse order.", any_port=False)
def puke_order(rig: Rig) -> None:
    for number in (_SAY, _OTHER):
        rig.module.script(args=1, number=number).log("said ", number)

    @rig.expect_of_host(True)
    def _(game: Game) -> list[object]:
        game.request(_SAY, 0)
        game.request(_OTHER, 0)
        return [b"said 2\nsaid 1\n" in game.advance()]


@probe("A config file carries 100,000 characters to the scripts in one tic, in settings.", any_port=False)
def long_write(rig: Rig) -> None:
    total, count = rig.module.variable(), rig.module.script(args=1, number=_OTHER)
    count.set(total, total + acs.str_len(acs.get_cvar_string(acs.string("text", count.args[0]))))
    rig.module.script(args=1, number=_SAY).log("got ", total)

    @rig.expect_of_host(True)
    def _(game: Game) -> list[object]:
        for part in range(50):
            run = b"special %d %d %d" % (Special.ACS_EXECUTE_WITH_RESULT, _OTHER, part)
            game.send(b"set text%d %b;%b" % (part, b"<[" * 1000, run))
        game.request(_SAY, 0)
        return [b"got 100000\n" in game.advance()]


@probe(
    "The log file has all that scripts logged by the end of the tic, even 100,000 characters.", any_port=False
)
def long_read(rig: Rig) -> None:
    script = rig.module.script(args=1, number=_SAY)
    with script.count(25):
        script.log("#" * 4000)

    @rig.expect_of_host(100_000)
    def _(game: Game) -> list[object]:
        game.request(_SAY, 0)
        return [game.advance().count(b"#")]


@probe("ViZDoom's list of objects stops at 4,096.", any_port=False)
def object_list(rig: Rig) -> None:
    for doll in range(4200):
        rig.doll(128 + doll % 700 * 40, 64 + doll // 700 * 64)
    _with_objects(rig)
    rig.expect_of_host(4096)(lambda game: [len(_objects_x(game))])


@probe("Between tics the engine outlives SIGTERM, and it writes into its working directory.", any_port=False)
def bad_manners(rig: Rig) -> None:
    @rig.expect_of_host(True, True)
    def _(game: Game) -> list[object]:
        engine = psutil.Process(game.pid)
        engine.terminate()
        time.sleep(0.3)
        if not engine.is_running() or engine.status() == psutil.STATUS_ZOMBIE:
            return [False]
        return [True, Path(engine.cwd(), "_vizdoom").exists()]
