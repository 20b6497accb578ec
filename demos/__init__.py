"""Larger experiments, written on the public API."""

import sys

if sys.platform == "win32":  # a demo imports the runtime before its command can refuse
    sys.exit("error: Doomformer runs on Linux and macOS, so on Windows install it inside WSL")
