"""Every single edit that a sceptic with a text editor could make to a map."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise, permutations
from typing import NamedTuple

import numpy as np

from doomformer.arrays import Ints
from doomformer.wad.specials import Special

_BLOCK = re.compile(r"(\w+)\{(.*)\}")
_NUMBER = re.compile(r"-?[\d.]+")
_LOOKS = "texture", "light", "offset", "scale", "xscale", "yscale", "xpanning", "ypanning", "dontpeg"
"""Only the renderer reads these fields, so they are left as they are."""


class Block(NamedTuple):
    kind: str
    number: int
    """Among the blocks of its kind."""
    fields: Mapping[str, str]

    def has(self, special: Special) -> bool:
        return self.fields.get("special") == str(int(special))

    def text(self, **changes: str | None) -> str:
        fields = {**self.fields, **changes}
        return f"{self.kind}{{{''.join(f'{key}={value};' for key, value in fields.items() if value)}}}"


@dataclass(frozen=True)
class Edit:
    what: str
    lumps: Mapping[str, bytes]
    """Those that take the place of the map's own."""
    block: Block | None = None
    key: str = ""
    """The field that was changed, or what was done to the whole block."""
    rewires: bool = False
    """It may leave a sound map of another net, which only a comparison with the net can tell."""


def single_edits(lumps: Mapping[str, bytes], tids: Ints) -> Iterator[Edit]:
    """For a map as we write it, with one block on each line of its text."""
    rows = lumps["TEXTMAP"].decode().splitlines()
    blocks = _blocks(rows)
    weights = _rows_of_weights(blocks)

    def edit(row: int, key: str, how: str, texts: Mapping[int, str], rewires: bool = False) -> Edit:
        block = blocks[row]
        text = "\n".join(texts.get(at, old) for at, old in enumerate(rows))
        rewires = rewires or row in weights or (block.kind, key) == ("thing", "x")
        rewires = rewires or (block.has(Special.FLOOR_MOVE_TO_VALUE) and key == "arg2")
        return Edit(f"{block.kind} {block.number}: {how}", {"TEXTMAP": text.encode()}, block, key, rewires)

    for row, block in blocks.items():
        for key, how, text in _edits_of(block):
            # A pair of lines whose north end drops to 0 faces the other way, which negates its weight.
            yield edit(row, key, how, {row: text}, rewires=block.kind == "vertex" and how == "y removed")
    for a, b in pairwise(row for row, block in blocks.items() if block.kind == "thing"):
        yield edit(a, "swap", "swapped with the next", {a: rows[b], b: rows[a]})
    one_way = {row: block for row, block in blocks.items() if "firstsideonly" in block.fields}
    wires = [row for row, block in one_way.items() if block.has(Special.THRUST_THING)]
    for up, down in zip(wires[::2], wires[1::2], strict=True):
        doubled = {at: blocks[at].text(arg1=str(2 * int(blocks[at].fields["arg1"]))) for at in (up, down)}
        yield edit(up, "pair", "doubled, with its partner", doubled, rewires=True)
        yield edit(up, "pair", "deleted, with its partner", {up: "", down: ""}, rewires=True)

    for a, b in pairwise(row for row, block in one_way.items() if block.has(Special.FLOOR_MOVE_TO_VALUE)):
        if b == a + 1 and blocks[a].fields["arg0"] == blocks[b].fields["arg0"]:
            yield edit(a, "swap", "swapped with the next of its plane", {a: rows[b], b: rows[a]})
    for row, how, texts in _edits_of_tags(blocks):
        yield edit(row, "tag", how, texts)

    for word in re.findall(rb"nocrouch|compat_\w+ = 1", lumps["MAPINFO"]):
        yield Edit(f"MAPINFO: {word.decode()} removed", {"MAPINFO": lumps["MAPINFO"].replace(word, b"")})
    words = np.frombuffer(lumps["BEHAVIOR"], "<i4")
    in_tables = np.arange(words.size) >= words[1] // 4
    for at in np.flatnonzero(np.isin(words, tids) & in_tables).tolist():
        other = tids[tids != words[at]][-1]
        changed = np.where(np.arange(words.size) == at, other, words).astype("<i4")
        yield Edit(f"scripts: TID {words[at]} at byte {4 * at} made {other}", {"BEHAVIOR": changed.tobytes()})


def _rows_of_weights(blocks: Mapping[int, Block]) -> set[int]:
    """The blocks that have no partner to contradict them: first pushes, shared TIDs, links and conveyors."""
    rows = {(block.kind, str(block.number)): row for row, block in blocks.items()}
    found = {row for row, block in blocks.items() if "moreids" in block.fields}
    for row, block in blocks.items():
        fields = block.fields
        is_push = block.has(Special.THRUST_THING) and "repeatspecial" not in fields
        if is_push or (block.has(Special.THING_CHANGE_TID) and "arg0" in fields):
            found.add(row)
        if block.kind == "sidedef" and "moreids" in blocks[rows["sector", fields["sector"]]].fields:
            found.add(row)
        conveys = block.has(Special.SCROLL_FLOOR) and fields.get("arg1") in ("1", "5")
        if conveys or block.has(Special.SECTOR_SET_LINK):
            side = rows["sidedef", fields["sidefront"]]
            found |= {row, side, rows["sector", blocks[side].fields["sector"]]}
            found |= {rows["vertex", fields[end]] for end in ("v1", "v2")}
    return found


def _edits_of_tags(blocks: Mapping[int, Block]) -> Iterator[tuple[int, str, dict[int, str]]]:
    """Each conveyor's tag leaves its belt, goes to another as well, or does both."""
    belts = {row: re.findall(r"\d+", block.fields.get("moreids", "")) for row, block in blocks.items()}
    for row, other in permutations([row for row in belts if belts[row]], 2):
        for tag in belts[row]:
            less, more = (
                {at: blocks[at].text(moreids='"' + " ".join(tags) + '"')}
                for at, tags in (
                    (row, [own for own in belts[row] if own != tag]),
                    (other, [*belts[other], tag]),
                )
            )
            yield row, f"tag {tag} removed", less
            if tag not in belts[other]:
                yield row, f"tag {tag} also given to sector {blocks[other].number}", more
                yield row, f"tag {tag} moved to sector {blocks[other].number}", less | more


def _blocks(rows: list[str]) -> dict[int, Block]:
    blocks: dict[int, Block] = {}
    counts: dict[str, int] = {}
    for row, text in enumerate(rows):
        if match := _BLOCK.fullmatch(text):
            kind, fields = match[1], dict(re.findall(r"(\w+)=([^;]*);", match[2]))
            counts[kind] = counts.get(kind, -1) + 1
            blocks[row] = Block(kind, counts[kind], fields)
    return blocks


def _edits_of(block: Block) -> Iterator[tuple[str, str, str]]:
    for key, value in block.fields.items():
        if key.startswith(_LOOKS):
            continue
        yield key, f"{key} removed", block.text(**{key: None})
        if _NUMBER.fullmatch(value):
            for step in (1, -1):
                changed = str((float if "." in value else int)(value) + step)
                yield key, f"{key} {value} made {changed}", block.text(**{key: changed})
    yield "delete", "deleted", ""
    yield "copy", "copied", block.text() * 2
    if block.kind == "linedef":
        yield "flip", "turned round", block.text(v1=block.fields["v2"], v2=block.fields["v1"])
        if "blocking" not in block.fields:
            yield "blocking", "made blocking", block.text(blocking="true")
    if block.kind == "thing":
        yield "type", "made an imp", block.text(type="3001", skill3="true")
