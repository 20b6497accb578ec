"""Why an edit that nothing objects to changes nothing. An edit with no such reason is a survivor."""

import numpy as np

from doomformer.verify.edits import Block, Edit
from doomformer.verify.survey.chart import AT_LOADING
from doomformer.verify.survey.contract import Survey
from doomformer.wad.specials import Special

_AWAY = "no doll touches it"
_UNREAD = "the engine does not read that of a scroller, a link or a current"
_DEFAULT = "the field is 0 anyway"
_RAIL = "the rail still runs under its rider's whole lane"
_BY_FIELD = {
    ("thing", "single"): "the engine does not read this flag of a player start",
    ("linedef", "twosided"): "dolls go by a line's sides, not by this flag",
    ("linedef", "arg2"): "any value but 0 lifts the speed limit",
    ("sector", "heightceiling"): "the ceiling stays far overhead",
    ("sector", "copy"): "no line uses the copy",
    ("sidedef", "copy"): "no line uses the copy",
}


class Excuses:
    """They come from the map as it was before the edit."""

    def __init__(self, sound: Survey) -> None:
        self._chart, self._start = chart, _ = sound.chart, sound.start
        lines = np.unique(sound.touched_lines)
        self._sectors, self._lines = sound.touched_sectors, lines[~np.isin(chart.special[lines], AT_LOADING)]
        self._planes, self._moving = sound.planes, sound.belts.moving
        self._steering = np.flatnonzero(sound.planes.hidden[chart.front])
        self._sides = [chart.lines.integers(side, -1)[self._lines] for side in ("sidefront", "sideback")]

    def reason(self, edit: Edit) -> str | None:
        if edit.block is None:
            return None
        by_kind = getattr(self, f"_of_{edit.block.kind}")
        return by_kind(edit.block, edit.key) or _BY_FIELD.get((edit.block.kind, edit.key))

    def _of_thing(self, block: Block, key: str) -> str | None:
        if block.number in self._start.helpers:
            return "the boot doll stays between the ends of its lines" if key == "x" else None
        return None if block.number in self._start.thing else "it only moves or turns the marine"

    def _of_vertex(self, block: Block, key: str) -> str | None:
        chart, lines = self._chart, self._lines
        own = lines[(chart.v1[lines] == block.number) | (chart.v2[lines] == block.number)]
        if block.number in np.append(chart.v1[self._steering], chart.v2[self._steering]):
            return _UNREAD
        if not own.size:
            return _AWAY
        if self._moving[chart.front[own]].all():
            return _RAIL
        across = {"x": chart.y1 == chart.y2, "y": chart.x1 == chart.x2}.get(key)
        if across is not None and across[own].all():
            return "the line is longer or shorter, and still across its doll's way"
        return None

    def _of_linedef(self, block: Block, key: str) -> str | None:
        special = self._chart.special[block.number]
        if block.number in self._steering:
            if special == Special.SCROLL_FLOOR and key in ("arg1", "arg2"):
                return "the scroller carries as before, and may also scroll a picture that is never drawn"
            if special == Special.SECTOR_SET_LINK and key == "copy":
                return "it makes the same link twice"
            return _UNREAD if key in ("v1", "v2", "flip", "sidefront", "sideback", "twosided") else None
        if special == Special.SCROLL_FLOOR:
            return "the line only scrolls the floor's picture"
        if special == Special.SECTOR_SET_FRICTION:
            return (
                None if key in ("special", "arg0", "delete") else "the line still sets no friction at loading"
            )
        if block.number not in self._lines:
            return _AWAY
        if self._moving[self._chart.front[block.number]]:
            return _RAIL
        if special == Special.FLOOR_MOVE_TO_VALUE and key == "arg1":
            return "the floor still gets there in one tic"
        if special == Special.FLOOR_MOVE_TO_VALUE and key == "arg2" and block.fields[key] == "0":
            return _DEFAULT
        if key in ("sidefront", "sideback"):
            return "the dolls meet the same floor, with no friction"
        if key == "flip" and "firstsideonly" not in block.fields:
            return "the line fires from both sides"
        if key == "copy" and special == Special.FLOOR_TRANSFER_TRIGGER:
            return "it stops the same conveyor twice"
        return None

    def _of_sidedef(self, block: Block, key: str) -> str | None:
        if self._planes.hidden[int(block.fields["sector"])]:
            return None
        if not np.isin(block.number, self._sides):
            return _AWAY
        return "the dolls meet the same floor, with no friction" if key == "sector" else None

    def _of_sector(self, block: Block, key: str) -> str | None:
        if self._planes.hidden[block.number]:
            if key == "heightfloor" and block.number in self._planes.controls:
                return "only a control's moves count, not its height"
            return _DEFAULT if key == "heightfloor" and block.fields[key] == "0" else None
        if not self._sectors[block.number]:
            return _AWAY
        has_area = block.number in self._chart.thing_sector
        return (
            "the dolls meet the same floor, with no friction"
            if key in ("id", "special") and not has_area
            else None
        )
