"""Pretrained language models, as float decoders."""

from pathlib import Path
from typing import Any

from doomformer.errors import InputError
from doomformer.files import PathLike
from doomformer.frontends.language.floats import FloatModel
from doomformer.frontends.language.hub import folder_of, is_name
from doomformer.frontends.language.hugging_face import is_causal_model, read_folder, read_module
from doomformer.frontends.language.llama2c import read_checkpoint


def is_language_model(source: Any) -> bool:
    if isinstance(source, str | Path):
        return Path(source).suffix.lower() == ".bin" or Path(source).is_dir() or is_name(source)
    return is_causal_model(source)


def read_language_model(source: Any, tokenizer: PathLike | None = None) -> FloatModel:
    """A llama2.c checkpoint with its tokenizer file, or a Hugging Face name, folder or module."""
    source = folder_of(source) if is_name(source) else source
    if isinstance(source, str | Path) and not Path(source).is_dir():
        return read_checkpoint(Path(source), None if tokenizer is None else Path(tokenizer))
    if tokenizer is not None:
        raise InputError("only a llama2.c checkpoint takes a tokenizer; give this model token ids instead")
    return read_folder(Path(source)) if isinstance(source, str | Path) else read_module(source)
