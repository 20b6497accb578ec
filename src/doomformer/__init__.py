"""Integer neural networks, computed exactly by the voodoo dolls of a DOOM level."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from doomformer.extras import require_posix

if TYPE_CHECKING:
    from doomformer.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    """The names of `doomformer.api`, imported on first use so that the command starts quickly."""
    if name == "__all__" or not name.startswith("_"):
        require_posix()
        if name.isidentifier() and find_spec(f"{__name__}.{name}"):
            return import_module(f"{__name__}.{name}")
        api = import_module("doomformer.api")
        if name == "__all__" or name in api.__all__:
            return getattr(api, name)
    raise AttributeError(f"module 'doomformer' has no attribute {name!r}")
