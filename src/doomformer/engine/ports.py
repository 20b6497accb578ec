"""Another engine that the user has, such as GZDoom."""

import shutil
import subprocess
import time
from pathlib import Path

from doomformer.backend.engines import SETTINGS
from doomformer.engine.game import IWAD
from doomformer.engine.guardian import Guardian
from doomformer.errors import EngineError, InputError
from doomformer.files import PathLike

_QUIET = [
    "-nosound",
    "-noautoload",
    "+vid_fullscreen",
    "0",
    "+sys_statsenabled",
    "0",
    "+i_pauseinbackground",
    "0",
]


def find_port(port: PathLike) -> Path:
    if not (found := shutil.which(port)):
        raise InputError(f"{port} is not a program; give the path of an engine such as gzdoom")
    return Path(found).absolute()


def play_in_port(port: PathLike, wad: Path) -> None:
    """With the user's own settings, until they quit."""
    if status := subprocess.call([find_port(port), *_arguments(wad.absolute())]):
        raise EngineError(f"{port} ended with status {status}; its own messages are above")


def log_of_port(port: PathLike, wad: Path, last_line: bytes, seconds: float) -> bytes:
    """Run a map that needs no player, with fresh settings, until it has logged its last line."""
    settings = [word for name, value in SETTINGS.items() for word in (f"+{name}", str(value))]
    arguments = [*_arguments(Path("map.wad")), "-config", "port.ini", *_QUIET, *settings, "+logfile", "log"]
    guardian = Guardian(find_port(port))
    log, output = guardian.directory / "log", guardian.directory / "output"
    log.touch()
    (guardian.directory / "map.wad").symlink_to(wad.absolute())
    with subprocess.Popen([guardian.launcher, *arguments]) as engine:
        try:
            deadline = time.monotonic() + seconds
            while engine.poll() is None and time.monotonic() < deadline and last_line not in log.read_bytes():
                time.sleep(0.1)
            if last_line in (logged := log.read_bytes()):
                return logged
            ended = f"ran for {seconds:.0f} s" if engine.poll() is None else "stopped"
            said = " / ".join(output.read_text(errors="replace").strip().splitlines()[-3:]) or "nothing"
            raise EngineError(
                f"{port} {ended} without finishing the map, and last said: {said}; "
                "it needs a display, and must be a ZDoom port that reads UDMF"
            )
        finally:
            guardian.end()


def _arguments(wad: Path) -> list[str]:
    return ["-iwad", str(IWAD), "-file", str(wad), "+map", "MAP01"]
