"""What a machine may lack: an optional library, or the right system."""

import sys
from importlib.util import find_spec

from doomformer.errors import DoomformerError


def require(module: str, extra: str) -> None:
    """Call this before importing a module that only an extra installs."""
    if find_spec(module) is None:
        raise DoomformerError(f"this needs {module}; install it with: pip install 'doomformer[{extra}]'")


def require_posix() -> None:
    """Call this before importing the runtime, which needs a POSIX shell, file locks and process limits."""
    if sys.platform == "win32":
        raise DoomformerError("Doomformer runs on Linux and macOS, so on Windows install it inside WSL")
