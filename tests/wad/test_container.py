import io
import struct

import omg
import pytest

from doomformer.errors import InputError, RangeError
from doomformer.wad.container import read_wad, write_wad


@pytest.fixture
def wad(tmp_path):
    path = tmp_path / "map.wad"
    with path.open("wb") as file:
        write_wad(file, [("MAP01", b""), ("TEXTMAP", iter([b"ab", b"cd"])), ("EIGHT_CH", b"\0\1")])
    return path


def test_lumps_come_back_from_our_reader_and_from_omgifol(wad):
    expected = [("MAP01", b""), ("TEXTMAP", b"abcd"), ("EIGHT_CH", b"\0\1")]
    assert read_wad(wad) == expected
    theirs = omg.WadIO(str(wad))
    assert [(entry.name, theirs.read(i)) for i, entry in enumerate(theirs.entries)] == expected
    theirs.close()


def test_every_truncation_is_refused(wad):
    whole = wad.read_bytes()
    for size in range(len(whole)):
        wad.write_bytes(whole[:size])
        with pytest.raises(InputError, match=r"not a WAD|cut short"):
            read_wad(wad)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"Rar!" + bytes(20), "does not start with PWAD"),
        (b"PWAD" + struct.pack("<IIII8s", 1, 12, 12, 99, b"A"), "lump lies past its end"),
        (b"PWAD" + struct.pack("<II", 2, 12) + struct.pack("<II8s", 0, 44, b"A") * 2, "overlap"),
    ],
)
def test_damage_is_named(wad, content, cause):
    wad.write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_wad(wad)


def test_what_is_too_large_missing_or_no_file_is_refused(wad, monkeypatch):
    with pytest.raises(InputError, match="cannot read"):
        read_wad(wad.with_name("other.wad"))
    with pytest.raises(InputError, match="not a WAD"):
        read_wad(wad.parent)
    monkeypatch.setattr("doomformer.wad.container.MAX_BYTES", 40)
    with pytest.raises(RangeError, match="at most 40"):
        read_wad(wad)
    with pytest.raises(RangeError, match="TEXTMAP passes"):
        write_wad(io.BytesIO(), [("TEXTMAP", bytes(40))])


@pytest.mark.parametrize("name", ["", "NINE_LONG", "lower", "Ä"])
def test_bad_lump_names_are_refused(name):
    with pytest.raises(InputError, match="cannot name a lump"):
        write_wad(io.BytesIO(), [(name, b"")])
