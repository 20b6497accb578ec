"""Larger experiments, written on the public API."""

import sys

from doomformer.errors import DoomformerError
from doomformer.extras import require_posix

try:  # a demo imports the runtime before its command can refuse
    require_posix()
except DoomformerError as error:
    sys.exit(f"error: {error}")
