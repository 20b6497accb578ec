"""The hall of names. A transformer's dolls choose each letter; the hall's scripts only hang it up."""

from dataclasses import replace

from doomformer.backend.boot import BOOT_TICS
from doomformer.exhibits.museum import building
from doomformer.nets.transformer import Transformer
from doomformer.nets.transformer.writer import Writer
from doomformer.wad import acs
from doomformer.wad.plan import EAST as EAST_EDGE
from doomformer.world import art, fixtures
from doomformer.world.world import World

WEST, SOUTH, EAST, NORTH = -608, -992, building.WEST - 32, -416
MIDDLE = (SOUTH + NORTH) // 2
SWITCH = -160, SOUTH + 60
"""On the east side of a buttress."""
ANNOUNCEMENT = "NAME "
_EXPLANATION = (
    "A transformer that has read DOOM's level names makes up new ones, a letter a tic. Its attention, its "
    "memory and its dice are dolls too: they fill the arena behind the digit reader."
)


def writer() -> Writer:
    return Writer(Transformer.load("doomnames"), temperature=0.7)


def hall_of_names(world: World, net: Writer) -> None:
    _shell(world)
    pieces = [
        "" if token == net.vocabulary.end else piece for token, piece in enumerate(net.vocabulary.pieces)
    ]
    length, blank, x = net.net.context, net.vocabulary.end, WEST + 188
    newest, *older = (
        world.text(f"name {age}", at, length, pieces, height=height, above=above)
        for age, (at, height, above) in enumerate(
            [((WEST, MIDDLE), 40, 64), ((x, NORTH), 28, 72), ((x, SOUTH), 28, 72)]
        )
    )
    world.switch(SWITCH, "WRITE", "names/again", to=1)

    token, position, running = (world.value(f"names/{name}") for name in ("token", "position", "running"))
    letters, spelling = world.scripts.array([blank] * 3 * length), world.scripts.array(pieces)
    script = world.every_tic()
    with script.if_(running & (acs.timer() >= BOOT_TICS)):
        world.write(script, "names/again", 0)
        with script.if_(position == 0), script.count(length) as cell:
            for age in (2, 1):
                script.set(letters[cell + age * length], letters[cell + (age - 1) * length])
                older[age - 1].show(script, cell, letters[cell + age * length])
            script.set(letters[cell], blank)
            newest.show(script, cell, blank)
        script.set(letters[position], token)
        newest.show(script, position, token)
    name = [acs.Text(spelling[letters[cell]]) for cell in range(length)]
    world.follow(running, off=lambda script: script.log(ANNOUNCEMENT, *name))


def _shell(world: World) -> None:
    hall = building.furnished_room(world, (WEST, SOUTH, EAST, NORTH), carpet="FLOOR1_6")
    lintel = world.site.pictures.add(art.sign("HALL OF NAMES", "", 192, hall.ceiling - 160))
    passage = replace(hall, ceiling=160, ceiling_texture="TLITE6_6")
    doorway = EAST, MIDDLE - 96, building.WEST, MIDDLE + 96
    world.paint(doorway, passage, {EAST_EDGE: fixtures.picture_edge(lintel)})
    x, y = SWITCH
    for pillar in (y, 2 * MIDDLE - y):
        world.paint((x - 72, pillar - 60, x, pillar + 60), None)
    world.sign((x, 2 * MIDDLE - y), "WHO WRITES?", _EXPLANATION, width=104, height=112, above=16)
