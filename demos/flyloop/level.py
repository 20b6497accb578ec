"""The fly's yard. Scripts stage the scenes, measure the demon and pass spikes on as pushes."""

from functools import partial

import doomformer as df
from demos.flyloop.fly import EYES, INPUTS, STRONGEST, URGES, Fly
from doomformer import acs

SCENES = ("silence", *URGES, "demon")
SCENE_TICS, PAUSE_TICS = 90, 20
"""Each scene ends with a pause, in which nothing stimulates the fly."""
CENTRE, HALF = (768, -1024), 768
MARINE = 1
DEMON_RADIUS, DEMON_DISTANCE = 30, 360
TURN = acs.fixed(1)

PUSHES = {
    "take off": df.Shove(180, 1, up=9, relative=True),
    "walk": df.Shove(0, 1, relative=True),
    "back": df.Shove(180, 1, relative=True),
    "turn left": df.Shove(force=0, turn=2),
    "turn right": df.Shove(force=0, turn=-2),
}
"""For each spike of a command neuron."""


def build(fly: Fly, world: df.World, report: bool = True) -> None:
    """With `report`, it logs where the marine is in every tic."""
    world.title = "The fly"
    _yard(world)
    for command, neurons in fly.commands.items():
        for neuron in neurons:
            world.on(("spikes", neuron), PUSHES.get(command, df.Run(during=_nod)))
            world.on(("spikes", neuron), df.Run(during=partial(_announce, command, list(fly.commands))))
    demon = world.site.tag()
    _stage(world, demon)
    _look(world, demon)
    where = acs.get_actor_x(0) >> 16, " ", acs.get_actor_y(0) >> 16, " ", acs.get_actor_z(0) >> 16
    if report:
        world.every_tic().log("marine ", *where, " ", acs.get_actor_angle(0) * 360 // TURN)


def _yard(world: df.World) -> None:
    x, y = CENTRE
    for half, ground in (HALF, "GRASS1"), (128, "FLAT1"):
        box = x - half, y - half, x + half, y + half
        world.room(box, ceiling=256, floor_texture=ground, ceiling_texture="F_SKY1", wall="STONE2", light=208)
    for dx in -640, 640:
        for dy in -640, 0, 640:
            world.thing("tall lamp", x + dx, y + dy)
    world.start(x, y)


def _nod(script: acs.Script) -> None:
    """He has no legs to rub his head with, so he ducks it."""
    script.do(acs.set_actor_pitch(0, acs.fixed(12 / 360)))
    script.delay(2)
    script.do(acs.set_actor_pitch(0, 0))


def _announce(command: str, commands: list[str], script: acs.Script) -> None:
    row = commands.index(command)
    script.hud(command.upper(), id=2 + row, x=0.04, y=0.2 + 0.06 * row, colour="gold", seconds=0.15)


def _stage(world: df.World, demon: int) -> None:
    """The level's own clock goes round the scenes."""
    script, clock = world.every_tic(), world.variable()
    scene, tic = script.local(clock // SCENE_TICS % len(SCENES)), script.local(clock % SCENE_TICS)
    script.set(clock, clock + 1)
    script.do(acs.set_actor_property(0, acs.APROP_HEALTH, 100))
    for urge in URGES:
        active = (scene == SCENES.index(urge)) & (tic < SCENE_TICS - PAUSE_TICS)
        world.write(script, "x", active * STRONGEST, INPUTS.index(urge))
    with script.if_(tic == 0):
        for number, name in enumerate(SCENES):
            with script.if_(scene == number):
                script.hud(f"urge: {name}" if name in URGES else name, id=1, y=0.06)
        with script.if_(scene == 0):
            script.special(acs.Special.THING_STOP, MARINE)
            script.do(acs.set_actor_position(0, *map(acs.fixed, CENTRE), 0))
            script.do(acs.set_actor_angle(0, TURN // 4))
        with script.if_(scene == SCENES.index("demon")):
            facing = script.local(acs.get_actor_angle(0))
            x = acs.get_actor_x(0) + acs.cos(facing) * DEMON_DISTANCE
            y = acs.get_actor_y(0) + acs.sin(facing) * DEMON_DISTANCE
            script.do(acs.spawn("Demon", x, y, 0, demon, ((facing >> 8) + 128) % 256))
    with script.if_(tic == SCENE_TICS - PAUSE_TICS):
        script.special(acs.Special.THING_REMOVE, demon)


def _look(world: df.World, demon: int) -> None:
    """Looming is how much the demon has grown in the last four tics, for each eye that has it in view."""
    script, sizes = world.every_tic(), world.scripts.array(4)
    dx = script.local(acs.get_actor_x(demon) - acs.get_actor_x(0))
    dy = script.local(acs.get_actor_y(demon) - acs.get_actor_y(0))
    angle = acs.vector_angle(acs.vector_length(dx, dy), acs.fixed(DEMON_RADIUS))
    size, earlier = script.local(angle * (acs.thing_count(0, demon) > 0)), sizes[acs.timer() % 4]
    looming = script.local((size - earlier) // 24 * (earlier > 0))
    script.set(earlier, size)
    leftward = script.local(acs.sin(acs.vector_angle(dx, dy) - acs.get_actor_angle(0)))
    for eye, sign in zip(EYES, (1, -1), strict=True):
        world.write(script, "x", looming * (leftward * sign > acs.fixed(-0.3)), INPUTS.index(eye))
