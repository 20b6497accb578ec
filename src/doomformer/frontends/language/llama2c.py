"""The checkpoint and tokenizer files of llama2.c, in the format that its run.c reads."""

import math
import re
import struct
from pathlib import Path

import numpy as np

from doomformer.errors import InputError
from doomformer.frontends.language.floats import Dense, FloatModel, Layer, silu
from doomformer.nets.transformer.vocabulary import ScoredVocabulary, Vocabulary

_HEADER = struct.Struct("<7i")
_PIECE = struct.Struct("<fi")
_START = 1


def read_checkpoint(path: Path, tokenizer: Path | None = None) -> FloatModel:
    data = _read(path)
    width, hidden, layers, heads, groups, signed_tokens, context = _HEADER.unpack(data.ljust(28, b"\0")[:28])
    tokens, head_width = abs(signed_tokens), width // max(heads, 1)
    shapes = {
        "embedding": (tokens, width),
        "gain1": (layers, width),
        "query": (layers, width, width),
        "key": (layers, groups * head_width, width),
        "value": (layers, groups * head_width, width),
        "out": (layers, width, width),
        "gain2": (layers, width),
        "up": (layers, hidden, width),
        "down": (layers, width, hidden),
        "gated": (layers, hidden, width),
        "gain": (width,),
        "unused rotary tables": (context, head_width),
        "head": (tokens * (signed_tokens < 0), width),  # a positive count says that it is the embedding
    }
    ends = np.cumsum([math.prod(shape) for shape in shapes.values()], dtype=object)
    sane = min(head_width, hidden, layers, groups, tokens - _START, context) > 0
    if not sane or width % (2 * heads) or heads % groups or len(data) != _HEADER.size + 4 * ends[-1]:
        raise InputError(
            f"{path} is cut short or is not a llama2.c checkpoint; "
            "give the float32 file that its export.py writes with --version 0"
        )
    flat = np.split(np.frombuffer(data, "<f4", offset=_HEADER.size), ends[:-1].astype(np.int64))
    found = {name: part.reshape(shapes[name]) for name, part in zip(shapes, flat, strict=True)}

    def layer(index: int) -> Layer:
        def dense(name: str, gain: str | None = None) -> Dense:
            return Dense.of(found[name][index]).after(found[gain][index] if gain else 1.0)

        query, key, value = (dense(name, "gain1") for name in ("query", "key", "value"))
        return Layer(
            query, key, value, dense("out"), dense("up", "gain2"), dense("down"), dense("gated", "gain2")
        )

    return FloatModel(
        embedding=found["embedding"].astype(np.float64),
        positions=np.zeros((context, width)),
        layers=[layer(index) for index in range(layers)],
        head=Dense.of(found["head" if signed_tokens < 0 else "embedding"]).after(found["gain"]),
        heads=heads,
        norm="rms",
        epsilon=1e-5,
        activation=silu,
        frequencies=10_000.0 ** -(np.arange(0, head_width, 2) / head_width),
        start=_START,
        vocabulary=read_tokenizer(tokenizer, tokens) if tokenizer else None,
    )


def read_tokenizer(path: Path, tokens: int) -> Vocabulary:
    data, at, pieces, scores = _read(path), 4, list[str](), list[float]()
    while at + _PIECE.size <= len(data) and len(pieces) < tokens:
        start, (score, length) = at + _PIECE.size, _PIECE.unpack_from(data, at)
        at = start + max(length, 0)
        scores.append(score)
        piece = data[start:at]
        if byte := re.fullmatch(rb"<0x([0-9A-F]{2})>", piece):
            piece = bytes.fromhex(byte[1].decode())
        pieces.append(piece.decode(errors="replace"))
    if at != len(data) or len(pieces) != tokens:
        raise InputError(f"{path} is not a llama2.c tokenizer of {tokens} tokens; give the model's own")
    return ScoredVocabulary(pieces, "subwords", start=_START, end=_START, spaced=True, scores=scores)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from error
