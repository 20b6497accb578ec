"""The nets that commands know by name, beside files and shipped models."""

from pathlib import Path

from doomformer.nets.loading import load
from doomformer.nets.net import Net


def load_named(name: str) -> Net:
    if name not in ("hello", "museum", "museum-no-names") or Path(name).is_file():
        return load(name)
    from doomformer.exhibits.hello import hello_net
    from doomformer.exhibits.museum.reader import reader
    from doomformer.exhibits.museum.visit import exhibits

    return hello_net() if name == "hello" else exhibits(with_names=True)[0] if name == "museum" else reader()
