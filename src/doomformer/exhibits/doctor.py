"""Whether this machine can run a net."""

import os
import sys
from dataclasses import dataclass

from doomformer.errors import DoomformerError


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str
    required: bool = True


def examine() -> list[Check]:
    try:
        import vizdoom

        from doomformer.engine.game import IWAD
    except ImportError as error:
        return [Check("vizdoom", False, f"{error}; install it with: pip install --force-reinstall vizdoom")]
    reinstall = f"{IWAD} is missing; run: pip install --force-reinstall vizdoom"
    return [
        Check("vizdoom", True, vizdoom.__version__),
        Check("freedoom", IWAD.is_file(), str(IWAD) if IWAD.is_file() else reinstall),
        _display(),
        _probe(),
    ]


def _display() -> Check:
    name = (
        "macOS"
        if sys.platform == "darwin"
        else os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    )
    return Check("display", bool(name), name or "only a window needs one", required=False)


def _probe() -> Check:
    from doomformer.exhibits.hello import say_hello

    try:
        result = say_hello(opt=3, weights="auto")
    except DoomformerError as error:
        return Check("probe", False, str(error))
    return Check("probe", True, f"{result.checked} values exact in a map of {result.dolls} dolls")
