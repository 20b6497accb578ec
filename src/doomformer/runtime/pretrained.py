"""A Hugging Face model by its name or folder. It is converted once, and kept in the cache."""

import gc
import hashlib
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from doomformer.compiler.cache import cache_directory
from doomformer.compiler.costs import memory_shortfall
from doomformer.errors import InputError, RangeError
from doomformer.frontends.language import hub
from doomformer.frontends.language.hugging_face import skeleton
from doomformer.nets.loading import available_models
from doomformer.nets.transformer import Transformer
from doomformer.quantize.language import convert_language_model
from doomformer.text import gigabytes

_CONVERTING_BYTES, _CONVERTING_BYTES_A_WEIGHT = 500e6, 60
_RUNNING_BYTES_A_WEIGHT = 230
"""With the lines and games that go with it."""
_WORTH_SAYING = 1_000_000


def is_pretrained(source: Any) -> bool:
    """A shipped model goes before a folder of its name."""
    is_folder = isinstance(source, str | Path) and Path(source).is_dir() and source not in available_models()
    return is_folder or hub.is_name(source)


def pretrained(
    source: str | Path, runs_here: bool = False, rough: bool = False, **options: Any
) -> Transformer:
    """With `runs_here`, a model that this machine cannot run is refused before it is downloaded."""
    folder = hub.folder_of(source, weights=False)
    with suppress(InputError):  # it is missing or damaged
        return Transformer.load(_kept_at(folder, options))
    parameters, weights = hub.size_of(skeleton(folder))
    converting = _CONVERTING_BYTES + _CONVERTING_BYTES_A_WEIGHT * parameters
    running = _RUNNING_BYTES_A_WEIGHT * weights
    if runs_here and (reason := memory_shortfall(running)):
        raise RangeError(
            f"cannot run {source}: with {weights:,} weights, {reason}; "
            "take a smaller model, or spread it over several machines with --ray"
        )
    if reason := memory_shortfall(converting):
        raise RangeError(f"cannot convert {source}: {reason}; close other programs or take a smaller model")
    if parameters > _WORTH_SAYING:
        lacks = not any(folder.glob("*.safetensors"))
        download = f"This downloads up to {gigabytes(4 * parameters)}. " * lacks
        print(
            f"{source} has {parameters:,} weights. {download}Converting takes some minutes and "
            f"{gigabytes(converting)} of memory. Running it takes at least {gigabytes(running)}.",
            file=sys.stderr,
            flush=True,
        )
    net = convert_language_model(folder := hub.folder_of(source), rough=rough, **options)
    gc.collect()  # the float graphs have cycles, and their gigabytes are needed for the games
    if not rough:
        with suppress(OSError, InputError):  # the net is as good without a cache
            (kept := _kept_at(folder, options)).parent.mkdir(parents=True, exist_ok=True)
            net.save(kept)
    return net


def _kept_at(folder: Path, options: dict[str, Any]) -> Path:
    """Named after the model's files as they are now."""
    files = sorted(
        (str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns)
        for file in folder.iterdir()
        if file.suffix in (".json", ".safetensors", ".jinja", ".txt", ".model") and file.is_file()
    )
    key = repr([version("doomformer"), files, sorted(options.items())])
    return cache_directory() / "models" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npz"
