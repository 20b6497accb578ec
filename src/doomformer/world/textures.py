"""The textures that the game brings. It would draw an unknown one as a chequerboard and say nothing."""

import struct
from difflib import get_close_matches
from functools import cache
from importlib.resources import files

from doomformer.errors import InputError
from doomformer.wad.container import read_wad
from doomformer.wad.pictures import Pictures


def check_texture(name: object, own: Pictures) -> None:
    if not isinstance(name, str) or not (name in own or name.upper() in _stock()):
        near = get_close_matches(str(name).upper(), _stock(), cutoff=0.4) or ["STARTAN2", "FLOOR4_8"]
        raise InputError(f"the game has no texture {name!r}; try {' or '.join(near)}")


@cache
def _stock() -> frozenset[str]:
    lumps = read_wad(str(files("vizdoom") / "freedoom2.wad"))
    names, walls = [lump.name for lump in lumps], dict(lumps)["TEXTURE1"]
    starts = struct.unpack_from(f"<{int.from_bytes(walls[:4], 'little')}I", walls, 4)
    flats = names[names.index("F_START") : names.index("F_END")]
    return frozenset([*flats, *(walls[start : start + 8].rstrip(b"\0").decode() for start in starts)])
