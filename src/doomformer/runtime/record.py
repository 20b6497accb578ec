"""A run's results, kept as they arrive so that it can go on after an interruption.

The file is JSON Lines: a heading that identifies the net and the inputs, then one line for each input that
was exact, in the order of arrival. Results are only ever added.
"""

import fcntl
import hashlib
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from doomformer.arrays import Ints
from doomformer.errors import InputError
from doomformer.files import PathLike, writing
from doomformer.nets.net import Net

VERSION = 2
_MAGIC = b'{"doomformer": "run", "version": '
_NET_HASH = re.compile(rb'(?<="net": ")\w+')
_LONGEST_HEADING = 1000

Notes = Callable[[int, Ints], Mapping[str, Any]]
"""More fields for an input's line, from its index and its output."""


class Record:
    def __init__(self, file: BinaryIO, path: PathLike, net: Net, rows: Ints, notes: Notes | None) -> None:
        self._file, self._path, self._notes = file, path, notes
        self.outputs: dict[int, Ints] = {}
        """What earlier goes of this run finished."""
        run: dict[str, Any] = {"net": _digest(net.fields()), "inputs": _digest(rows), "count": len(rows)}
        heading = _line({"doomformer": "run", "version": VERSION, **run})
        file.seek(0)
        found = file.readline(_LONGEST_HEADING)
        # Version 1 hashed a saved form that some nets no longer have. Checking each result stands in.
        first = _line({"doomformer": "run", "version": 1, **run, "net": ""})
        if found == heading or _NET_HASH.sub(b"", found) == first:
            self._read_results(net, rows, is_same_net=run["net"].encode() in found)
        elif found and not found.startswith(_MAGIC):
            raise InputError(f"{path} exists and is not a run record; name a new file")
        elif file.read(1):
            known = found.startswith(tuple(b"%b%d," % (_MAGIC, number) for number in range(1, VERSION + 1)))
            other = "another net or other inputs" if known else None
            raise InputError(f"{path} holds the results of {other or 'another release'}; name a new file")
        else:
            file.truncate(0)
            self._write(heading)

    def add(self, outputs: Mapping[int, Ints]) -> None:
        lines = (
            _line({"index": index, **(self._notes(index, y) if self._notes else {}), "y": y.tolist()})
            for index, y in outputs.items()
            if index not in self.outputs
        )
        self._write(b"".join(lines))

    def _read_results(self, net: Net, rows: Ints, is_same_net: bool) -> None:
        """Each is compared with the reference again, so that no edit can pass as exact."""
        claimed, end = {}, self._file.tell()
        damaged = f"{self._path} is damaged: {{}}; delete that line or name a new file".format
        for number, line in enumerate(self._file, 2):
            if not line.endswith(b"\n"):  # the interruption cut it short
                break
            try:
                result = json.loads(line)
                claimed[range(len(rows)).index(result["index"])] = number, result["y"]
            except (LookupError, RecursionError, TypeError, ValueError):
                raise InputError(damaged(f"line {number} is not a result")) from None
            end += len(line)
        reference = net.start_reference()
        for index, row in enumerate(rows[: max(claimed, default=-1) + 1]):
            y = reference(row)["y"]
            if index in claimed:
                if claimed[index][1] != y.tolist():
                    if not is_same_net:
                        raise InputError(f"{self._path} holds the results of another net; name a new file")
                    raise InputError(damaged(f"line {claimed[index][0]} is not what this net gives"))
                self.outputs[index] = y
        self._file.truncate(end)

    def _write(self, lines: bytes) -> None:
        with writing(self._path):
            self._file.write(lines)
            self._file.flush()


@contextmanager
def open_record(path: PathLike, net: Net, rows: Ints, notes: Notes | None = None) -> Iterator[Record]:
    with writing(path):
        file = Path(path).open("a+b")  # noqa: SIM115
    try:
        with writing(path):
            _lock(file, path)
            record = Record(file, path, net, rows, notes)
        yield record
    finally:
        with writing(path):
            file.close()


def _lock(file: BinaryIO, path: PathLike) -> None:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InputError(f"another run is writing {path}; wait for it or name a new file") from None


def _line(fields: Mapping[str, Any]) -> bytes:
    return json.dumps(fields).encode() + b"\n"


def _digest(content: Any) -> str:
    def of_array(array: np.ndarray | np.generic) -> list[Any]:
        return [array.shape, hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()]

    return hashlib.sha256(json.dumps(content, default=of_array).encode()).hexdigest()
