"""The whole map of a netlist."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np

from doomformer.arrays import Ints
from doomformer.backend import boot, engines, port
from doomformer.backend.conveyors import lay_conveyors
from doomformer.backend.placement import BLOCK, Placement, place
from doomformer.backend.sharing import share
from doomformer.backend.site import Site
from doomformer.backend.tensors import as_picture, place_tensors
from doomformer.backend.tids import allocate_tids
from doomformer.backend.triggers import Triggers, lay_steps
from doomformer.circuit import Netlist
from doomformer.circuit.pipeline import pipeline
from doomformer.compiler.readme import readme
from doomformer.errors import InputError, RangeError
from doomformer.files import PathLike, atomic
from doomformer.nets.desk import MARK
from doomformer.wad import acs, pk3
from doomformer.wad.container import write_wad
from doomformer.wad.plan import Nodes, rectangle
from doomformer.wad.udmf import TextMap
from doomformer.world import scenery
from doomformer.world.floors import Labels
from doomformer.world.mirrors import Mirror, add_report
from doomformer.world.world import Actions, Staged, World, WorldBuilder

MAX_LINES = 11_000_000
"""Their text fills the 2 GB of a WAD."""
MAX_SECTORS = 65_535
"""With more, the engine crashes as it loads."""
_TINY = 32
_MAPINFO = b'map MAP01 "%b" { sky1 = "SKY1" music = "D_READ_M" nocrouch%b }\n'
_EXACT_LINES = b" compat_pointonline = 1"
"""Without this the engine tells the sides of a line apart only to a fraction of a unit."""


@dataclass(frozen=True, eq=False)
class Level:
    netlist: Netlist
    placement: Placement
    tids: Ints
    """Each doll's own. Those that share one take it when the map has booted."""
    textmap: TextMap
    nodes: Nodes
    behavior: bytes
    lumps: Sequence[tuple[str, bytes]] = ()
    """A world's pictures and definitions."""
    mirrors: Sequence[Mirror] = ()
    tuned: bool = True
    builder: WorldBuilder | None = None
    actions: Actions | None = None
    labels: Labels | None = None
    """Only the map of a `DeskNet` has them."""
    title: str = "Doomformer"

    @property
    def desk(self) -> bool:
        return self.labels is not None

    @property
    def has_world(self) -> bool:
        return self.builder is not None or self.actions is not None

    def starting_at(self, dolls: Ints) -> "Level":
        """The same level, with its dolls at other values before the first tic."""
        netlist = replace(self.netlist, rest=dolls)
        return build_level(netlist, self.tuned, self.builder, self.actions, self.labels)

    @property
    def lines(self) -> int:
        return self.textmap.count("linedef")

    @property
    def mapinfo(self) -> bytes:
        title = re.sub(r"[^\w .,:'()+-]", "_", self.title, flags=re.ASCII)[:40].encode()
        return _MAPINFO % (title, _EXACT_LINES if self.netlist.grain.any() else b"")

    @cached_property
    def digest(self) -> str:
        """A hash of everything in the WAD, much quicker than writing it."""
        parts = [self.textmap.digest().encode(), *self.nodes, self.behavior, self.mapinfo]
        parts += [lump for _, lump in self.lumps]
        return hashlib.sha256(b"".join(parts)).hexdigest()

    def save(self, path: PathLike) -> None:
        """As a WAD or, if the name ends in .pk3, compressed and with a readme."""
        with atomic(path) as file:
            if Path(path).suffix.lower() != pk3.SUFFIX:
                return self._write(file)
            obstacle = engines.vizdoom_only(self.netlist, self.placement)
            text = readme(self.title, Path(path).name, self.netlist.size, obstacle, self.desk)
            pk3.write_pk3(file, self._write, text)

    def _write(self, file: BinaryIO) -> None:
        write_wad(
            file,
            [
                ("MAP01", b""),
                ("TEXTMAP", self.textmap.chunks()),
                ("ZNODES", self.nodes),
                ("BEHAVIOR", self.behavior),
                ("ENDMAP", b""),
                ("MAPINFO", self.mapinfo),
                *self.lumps,
            ],
        )


def build_level(
    netlist: Netlist,
    tuned: bool,
    builder: WorldBuilder | None = None,
    actions: Actions | None = None,
    labels: Labels | None = None,
) -> Level:
    """With `labels`, it is laid out for a desk: each value stands in its shape."""
    netlist = pipeline(netlist)
    if (lines := 2 * share(netlist, tuned).steps(netlist).size + netlist.size) > MAX_LINES:
        raise RangeError(
            f"the net needs {lines:,} lines and a map holds {MAX_LINES:,}; use fewer weights or thresholds"
        )
    has_world = builder is not None or actions is not None
    # Display scale makes a pass about 15 % slower, so a map that is tuned for speed has it only if tiny.
    display = has_world or not tuned or netlist.size <= _TINY
    staged = builder if isinstance(builder, Staged) else None
    if staged and staged.picture:
        placement = place_tensors(as_picture(netlist) or netlist, tuned)
    else:
        placement = place(netlist, tuned, display) if labels is None else place_tensors(netlist, tuned)
    tids, site, scripts, textmap = allocate_tids(netlist, tuned), Site(), acs.Module(), TextMap()
    floors = scenery.paint_arena(site, netlist, placement, staged.labels if staged else labels or {})
    floor = floors[0]
    boot.paint_booth(site, placement, floor)
    port.add_scripts(scripts, tids, netlist)
    world = World(netlist, placement, tids, site, scripts)
    engines.add_settings_alarm(scripts, netlist)
    if has_world:
        _furnish(world, builder, actions)
    if builder is None:
        scenery.explain(site, placement)
    if not world.player:
        scenery.look_down(scripts)
    nodes = site.plan().draw(textmap, first=rectangle(0, 0, placement.width, placement.depth))

    boot.lay_dolls(textmap, floors, netlist, placement, tids)
    lay_steps(Triggers(textmap, floor), netlist, placement, tids)
    if netlist.conveyors:
        lay_conveyors(textmap, netlist, placement, floor, boot.shelf(placement))
    world.taps.lay(Triggers(textmap, floor))
    _lay_gauges(textmap, world)
    if (sectors := textmap.count("sector")) > MAX_SECTORS:
        raise RangeError(
            f"the net's conveyors need {sectors:,} sectors and a map holds {MAX_SECTORS:,}; "
            "give each layer fewer inputs or levels"
        )
    # The last player start is the real player.
    x, y = scenery.gallery_start(placement)
    textmap.add("thing", **(world.player or {"x": x, "y": y, "angle": 90}), type=1, single=True)
    for thing in world.things:
        textmap.add("thing", **thing)
    lumps = [*site.pictures.lumps(), *world.lumps.items(), *[(MARK, b"")] * (labels is not None)]
    recipe = tuned, builder, actions, labels, world.title
    return Level(netlist, placement, tids, textmap, nodes, scripts.assemble(), lumps, world.mirrors, *recipe)


def _furnish(world: World, builder: WorldBuilder | None, actions: Actions | None) -> None:
    if not (builder is None or callable(builder)) or not isinstance(actions or {}, Mapping):
        raise InputError(
            "`world` is a function that takes a df.World, and `actions` a dict; see docs/worlds.md"
        )
    if builder:
        builder(world)
    for key, tied in (actions or {}).items():
        world.on(key, *(tied if isinstance(tied, list | tuple) else [tied]))
    world.start_clock()
    if world.mirrors:
        add_report(world.scripts, world.mirrors)


def _lay_gauges(textmap: TextMap, world: World) -> None:
    """The engine takes the tag from a sector with no line, so each gauge gets one, out in the void.

    Its south-west end is a corner of the blockmap, which starts at the map's least vertex: with that on the
    grid, so are the lanes.
    """
    corners = np.array([corner for paint in world.site.paints for corner in paint.corners])
    x, y = (corners.min(0) - 1) // BLOCK * BLOCK
    first = np.array([textmap.add("vertex", x=np.array([x, x + 1]), y=y)])
    for gauge in world.taps.hidden:
        Triggers(textmap, gauge).lay(first, first + 1)
