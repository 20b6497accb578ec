"""The builder of everything that the player can reach.

Coordinates are the map's. The arena lies north of y = 0, and its gallery, with its floor at 0, runs from
there to y = -256. A world goes south of that. Rooms that touch are open to each other; a gap is a wall.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from PIL.Image import Image

from doomformer.arrays import Ints, integers
from doomformer.backend.boot import BOOT_TICS
from doomformer.backend.placement import Placement
from doomformer.backend.site import NORTH_LIMIT, Box, Edges, Point, Site, polygon
from doomformer.circuit import Netlist
from doomformer.errors import InputError, RangeError
from doomformer.wad import acs
from doomformer.wad.plan import Edge, Polygon, Sector, rectangle
from doomformer.wad.specials import Special
from doomformer.wad.udmf import Scalar
from doomformer.world import art, fixtures, scenery
from doomformer.world.actions import Action, Statements
from doomformer.world.floors import Labels
from doomformer.world.mirrors import Mirror
from doomformer.world.taps import Key, Source, Table, Taps
from doomformer.world.textures import check_texture
from doomformer.world.things import MONSTERS, PLAYER_TID, THINGS

_VARIABLES = 4096
_BUTTON, _CONSOLE = (56, 56), (48, 14)
_MIDDLE, _LOWER = 1, 2
"""Of the textures of a line."""
_TELEPORT_DESTINATION = 14
_IN_EVERY_GAME = {"single": True, **{f"skill{skill}": True for skill in range(1, 6)}}

WorldBuilder = Callable[["World"], object]
Actions = Mapping[Key, Action | Sequence[Action]]


@dataclass(frozen=True)
class Staged:
    """A world function, with wishes for the arena, which is laid out before that function runs."""

    build: WorldBuilder
    labels: Labels = field(default_factory=dict)
    picture: bool = False
    """Whether the input is a square picture. Each value then stands in its shape, as at a desk."""

    def __call__(self, world: "World") -> object:
        return self.build(world)


class World:
    """What `df.compile` hands to its `world` function."""

    def __init__(
        self, netlist: Netlist, placement: Placement, tids: Ints, site: Site, scripts: acs.Module
    ) -> None:
        self.netlist, self.placement, self.site, self.scripts = netlist, placement, site, scripts
        self.taps = Taps(netlist, placement, tids, scripts)
        self.things: list[dict[str, Scalar]] = []
        self.player: dict[str, Scalar] = {}
        self.mirrors: list[Mirror] = []
        self.monsters: list[int] = []
        """The TIDs that an agent's sensors look for. `thing` adds its own; add those that scripts spawn."""
        self.lumps: dict[str, bytes] = {}
        self.title = "Doomformer"
        """The level's name, as the game and a PK3's readme give it."""
        self._claimed: set[tuple[int, str]] = set()
        self._each_tic: list[acs.Script] = []
        self._variables = iter(scripts.array(_VARIABLES))

    # Rooms and things

    def room(
        self,
        shape: Box | Polygon,
        name: str | None = None,
        *,
        floor: int = 0,
        ceiling: int = 192,
        floor_texture: str = "FLOOR4_8",
        ceiling_texture: str = "CEIL3_5",
        wall: str = "STARGR1",
        light: int = 192,
        colour: int = 0xFFFFFF,
    ) -> Sector:
        """A box or a convex polygon, over whatever was there. Actions find it by its name."""
        integers([floor, ceiling, light, colour], "a room's heights, light and colour")
        if not (-8192 <= floor <= ceiling <= 8192 and 0 <= light <= 255):
            raise InputError("a room needs -8192 <= floor <= ceiling <= 8192, and a light from 0 to 255")
        sector = Sector(
            floor=floor,
            ceiling=ceiling,
            floor_texture=floor_texture,
            ceiling_texture=ceiling_texture,
            wall=wall,
            light=light,
            colour=colour,
            tag=self.site.tag() if name else 0,
        )
        self.paint(shape, sector)
        if name:
            self.site.name(name, sector)
        return sector

    def paint(self, shape: Box | Polygon, sector: Sector | None, edges: Edges = None) -> None:
        """More of a room, a sector of your own, or with None a solid pillar."""
        corners = polygon(shape)
        for texture in (sector.floor_texture, sector.ceiling_texture, sector.wall) if sector else ():
            check_texture(texture, self.site.pictures)
        self.site.paint(corners, sector, edges)
        if max(y for _, y in corners) > NORTH_LIMIT:
            raise InputError(f"{shape} reaches into the arena; a world stays south of y = {NORTH_LIMIT}")

    def door(
        self,
        name: str,
        box: Box,
        *,
        by_hand: bool = False,
        key: str | None = None,
        texture: str = "BIGDOOR2",
    ) -> Sector:
        """A door in the gap between two rooms, for a `Door` action or, `by_hand`, for the USE key.

        With a `key`, "red", "blue" or "yellow", it opens by hand for a marine who has that key.
        """
        check_texture(texture, self.site.pictures)
        if key is not None and key not in fixtures.LOCKS:
            raise InputError(f"there is no {key!r} key; choose from {', '.join(fixtures.LOCKS)}")
        self.site.name(name, doorway := fixtures.door(self.site, box, texture, by_hand, key))
        return doorway.sector

    def teleporter(self, box: Box, to: Point, angle: int = 90) -> None:
        """A plate that sends whoever steps onto it to a point, which may be on another teleporter."""
        self.site.room_at(*to, "a teleporter's destination")
        fixtures.teleporter(self.site, box, tid := self.site.tag())
        self.thing(_TELEPORT_DESTINATION, *to, angle, id=tid)

    def thing(self, kind: str | int, x: int, y: int, angle: int = 0, **fields: Scalar) -> None:
        """One of `THINGS`, or an editor number. `fields` are UDMF's, such as `id=world.site.tag()`."""
        number = THINGS.get(kind.lower()) if isinstance(kind, str) else kind
        if not isinstance(number, int) or number <= 4:
            raise InputError(f"a world cannot place {kind!r}; choose from {', '.join(THINGS)}")
        self.site.room_at(x, y, str(kind))
        if number in MONSTERS.values():
            self.monsters.append(int(fields.setdefault("id", self.site.tag())))
        self.things.append({"x": x, "y": y, "angle": angle, "type": number, **_IN_EVERY_GAME, **fields})

    def start(self, x: int, y: int, angle: int = 90) -> None:
        """Where the marine starts, if not in the gallery. The angle is anticlockwise from east."""
        self.site.room_at(x, y, "the start")
        self.player = {"x": x, "y": y, "angle": angle}

    # On the walls. `at` is the point of a room's edge below the middle of the fixture.

    def sign(
        self, at: Point, title: str, text: str = "", *, width: int = 128, height: int = 72, above: int = 24
    ) -> None:
        fixtures.sign(self.site, at, art.sign(title, text, width, height), above)

    def panel(self, label: str, width: int, height: int) -> Edge:
        """An amber plate with a label, for an edge of `paint`. It takes the light of its room."""
        picture, pen = art.plate(width, height, art.AMBER)
        art.write(
            pen, label, (10, picture.height * 0.35, picture.width - 10, picture.height * 0.6), art.BLACK
        )
        return fixtures.picture_edge(self.site.pictures.add(picture))

    def digit(self, name: str, at: Point, *, height: int = 96, above: int = 32) -> fixtures.Screen:
        """A seven-segment display, for a `Show` action."""
        pictures = [art.seven_segments(lit, height * 2 // 3, height) for lit in (*art.SEGMENTS, "")]
        self.site.name(name, screen := fixtures.screen(self.site, self.scripts, at, 1, pictures, above))
        return screen

    def text(
        self, name: str, at: Point, cells: int, glyphs: Sequence[str], *, height: int = 32, above: int = 48
    ) -> fixtures.Screen:
        """A row of cells, for a `Show` action: the value k shows as `glyphs[k]`."""
        pictures = [art.glyph(glyph, height * 3 // 4, height) for glyph in (*glyphs, "")]
        self.site.name(name, screen := fixtures.screen(self.site, self.scripts, at, cells, pictures, above))
        return screen

    def bars(self, name: str, at: Point, labels: Sequence[str], *, pitch: int = 32, height: int = 96) -> None:
        """A bar chart, for a `Bars` action."""
        self.site.name(name, fixtures.bar_chart(self.site, at, labels, pitch, height))

    def monitor(
        self, at: Point, key: Key | list[Key], *, width: int = 160, height: int = 100, above: int = 24
    ) -> None:
        """A live picture of the lanes of a value, or of a list of them, from a camera over the arena."""
        dolls = np.concatenate(
            [self.taps.find(one).dolls for one in (key if isinstance(key, list) else [key])]
        )
        texture, tid = fixtures.monitor(self.site, at, width, height, above), self.site.tag()
        camera, field_of_view = scenery.camera_on(self.netlist, self.placement, dolls, width / height)
        self.things.append({**camera, **_IN_EVERY_GAME, "type": THINGS["camera"], "id": tid})
        self.scripts.script(kind=acs.OPEN).do(acs.set_camera_to_texture(tid, texture, field_of_view))

    # Inputs

    def switch(self, at: Point, label: str, sets: Key | None = None, to: int | None = None) -> acs.Script:
        """A button for the USE key, which sets an input `to` a value, or else toggles it and shows its state.

        Gives the script of a press, to which you can add.
        """
        draw = art.toggle if sets is not None and to is None else art.button
        press, edge = self._control(
            [draw(label, *_BUTTON, state) for state in (False, True)], _MIDDLE, sets, to
        )
        fixtures.recess(self.site, self.site.wall(at, _BUTTON[0], 4, "a switch"), *_BUTTON, 20, [edge])
        return press

    def console(self, at: Point, label: str, sets: Key | None = None, to: int | None = None) -> acs.Script:
        """A `switch` that stands on the floor and faces south. It is low enough to look over."""
        press, edge = self._control(
            [art.key(label, *_CONSOLE, state) for state in (False, True)], _LOWER, sets, to
        )
        fixtures.console(self.site, at, *_CONSOLE, edge)
        return press

    def exit(self, at: Point, label: str = "EXIT") -> None:
        """A button that ends the level."""
        self.switch(at, label).special(Special.EXIT_NORMAL, 0)

    def pad(self, box: Box, sets: Key, label: str = "", *, toggle: bool = False, facing: int = 90) -> None:
        """A floor plate that holds an input at its highest while the marine is on it, or toggles it.

        Its label is upright for a marine at the angle `facing`.
        """
        source = self.taps.find_input(sets).single()
        plate, looks = fixtures.pad(self.site, box, label, facing)
        if toggle:
            self.follow(self.inside(box), on=lambda script: self._set(script, source, None))
        else:
            self.follow(
                self.inside(box),
                on=lambda script: self._set(script, source, int(source.hi[0])),
                off=lambda script: self._set(script, source, _off(source)),
            )
        self.follow(
            self.gauge(source) > _off(source),
            on=lambda script: script.do(acs.change_floor(plate.tag, looks[1])),
            off=lambda script: script.do(acs.change_floor(plate.tag, looks[0])),
        )

    def write(self, script: acs.Script, key: Key, value: acs.Value, index: acs.Value = 0) -> None:
        """Add a statement that sets an input, or the element `index` of one, for the dolls' next turn.

        The value is clipped to the lane, and an index past the end does nothing.
        """
        self.taps.write(script, self.taps.find_input(key), value, index)

    # Outputs and scripts

    def on(self, key: Key, *actions: Action) -> None:
        """Tie a value to actions, as `compile(actions=)` does."""
        for action in actions:
            if not isinstance(action, Action):
                raise InputError(
                    f"{action!r} is no action; give a Door, Light, Lift, Bars, Show, Shove or Run"
                )
            action.attach(self, self.taps.find(key))

    def value(self, key: Key) -> acs.Expr:
        """One element of a named value or an input, as scripts see it. Keep it: each call lays lines."""
        return self.gauge(self.taps.find(key).single())

    def gauge(
        self, source: Source, weights: Ints | None = None, table: Table = lambda values: values
    ) -> acs.Expr:
        """A weighted sum of a table of each doll's value, which their lines keep in a hidden light."""
        return self.taps.gauge(self.site.tag(), source, weights, table)

    def every_tic(self) -> acs.Script:
        """A new script that runs in every tic after the dolls, with the marine as activator."""
        self._each_tic.append(self.scripts.script())
        return self._each_tic[-1]

    def follow(
        self,
        condition: acs.Expr,
        on: Statements | None = None,
        off: Statements | None = None,
        during: Statements | None = None,
    ) -> None:
        """Run statements when a condition comes true, when it stops being so, and in every tic between."""
        script, before = self.every_tic(), self.variable()
        now = script.local(condition != 0)
        changed = script.local(now != before)
        script.set(before, now)
        for statements, when in ((on, changed & now), (off, changed & (now == 0)), (during, now)):
            if statements:
                statements(own := self.scripts.script())  # so that a delay in one holds up no other
                with script.if_(when):
                    script.special(Special.ACS_EXECUTE_WITH_RESULT, own.number)

    def inside(self, box: Box) -> acs.Expr:
        """Whether the marine's middle is in a box."""
        (x0, y0), _, (x1, y1), _ = rectangle(*box)
        x, y = acs.get_actor_x(PLAYER_TID) >> 16, acs.get_actor_y(PLAYER_TID) >> 16
        return (x >= x0) & (x < x1) & (y >= y0) & (y < y1)

    def variable(self) -> acs.Variable:
        """A number that all scripts share. It starts at 0."""
        if (variable := next(self._variables, None)) is None:
            raise RangeError(f"a world has {_VARIABLES:,} variables; use `scripts.array` for more")
        return variable

    def claim(self, part: object, what: str, name: str) -> None:
        if (id(part), what) in self._claimed:
            raise InputError(f"two values drive the {what} of {name!r}; give each its own")
        self._claimed.add((id(part), what))

    def start_clock(self) -> None:
        """The loop that calls the scripts of `every_tic`. Their first writes act in the first tic."""
        clock = self.scripts.script(kind=acs.OPEN)
        clock.delay(BOOT_TICS - 1)
        with clock.while_(1):
            clock.do(acs.set_activator(0, acs.AAPTR_PLAYER1))
            with clock.if_(acs.activator_tid() != PLAYER_TID):
                clock.special(Special.THING_CHANGE_TID, 0, PLAYER_TID)
            for script in self._each_tic:
                clock.special(Special.ACS_EXECUTE_WITH_RESULT, script.number)
            clock.delay(1)

    def _control(
        self, looks: list[Image], part: int, sets: Key | None, to: int | None
    ) -> tuple[acs.Script, Edge]:
        """The script of a press, and the edge that takes it. `looks` are for off and on."""
        press, line = self.scripts.script(), self.site.tag()
        source = None if sets is None else self.taps.find_input(sets)
        off, on = map(self.site.pictures.add, looks)

        def show(picture: str) -> Statements:
            return lambda script: script.do(acs.set_line_texture(line, 0, part, picture))

        press.do(acs.ambient_sound("switches/normbutn"))
        if source is not None and to is None:
            self.follow(self.gauge(source.single()) == int(source.hi[0]), on=show(on), off=show(off))
        else:
            show(on)(flash := self.scripts.script())
            flash.delay(12)
            show(off)(flash)
            press.special(Special.ACS_EXECUTE_WITH_RESULT, flash.number)
        if source is not None:
            self._set(press, source, to)
        return press, replace(
            fixtures.picture_edge(off),
            special=Special.ACS_EXECUTE_WITH_RESULT,
            args=(press.number,),
            line={"id": line, **fixtures.USABLE},
        )

    def _set(self, script: acs.Script, source: Source, to: int | None) -> None:
        """Every element to a value or, with None, from its highest to off and back."""
        if to is not None and not source.lo.max() <= to <= source.hi.min():
            raise InputError(f"{source.label} cannot be {to}; choose {source.lo.max()} to {source.hi.min()}")
        if to is None:
            off, on = _off(source.single()), int(source.hi[0])
            self.taps.write(script, source, (self.gauge(source) == on) * (off - on) + on, 0)
            return
        with script.count(source.dolls.size) as index:
            self.taps.write(script, source, to, index)


def _off(source: Source) -> int:
    """Where an input rests: as near 0 as it can, but below its highest value."""
    return int(max(source.lo[0], min(0, source.hi[0] - 1)))
