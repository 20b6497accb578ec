"""Version 1 model files, as the fields that today's nets are restored from."""

from collections.abc import Mapping
from typing import Any

from doomformer.ir import saving
from doomformer.nets.graph import Graph
from doomformer.nets.transformer import integers
from doomformer.nets.transformer.decoder import Block, decoder

Fields = Mapping[str, Any]


def migrated(kind: str, fields: Fields) -> Fields:
    if kind == "transformer":
        return _transformer(fields)
    if kind == "converted":
        layers = {name: fields[name] for name in ("input_shape", "layers", "input_range", "argmax")}
        units = {name: own for name, own in fields.items() if name not in layers}
        return {**units, "graph": saving.saved(Graph.from_fields(layers).graph)}
    if kind == "ensemble":
        return {"parts": [[name, own, migrated(own, net)] for name, own, net in fields["parts"]]}
    if kind in ("patched", "policy", "writer"):
        return {**fields, "net": migrated(fields.get("kind", "transformer"), fields["net"])}
    return fields


def _transformer(fields: Fields) -> Fields:
    """It was saved as nested parts, each with the name of its kind."""
    context = len(fields["positions"])
    kinds: dict[str, Any] = {
        "Scale": integers.scale,
        "Linear": integers.linear,
        "Norm": integers.norm,
        "Rotary": lambda cos, sin, query, key: (cos, sin, query, key),
        "Attention": lambda **parts: integers.attention(**parts, context=context),
        "FeedForward": integers.feed_forward,
        "Block": Block,
    }

    def part(saved: Any) -> Any:
        if not isinstance(saved, Mapping):
            return saved
        return kinds[saved["part"]](**{name: part(own) for name, own in saved.items() if name != "part"})

    stream = part(fields["blocks"][0]["attention"]["residual"]).hi if fields["blocks"] else 0
    blocks, norm, head = list(map(part, fields["blocks"])), part(fields["norm"]), part(fields["head"])
    body = decoder(fields["embedding"], fields["positions"], blocks, norm, head, stream)
    return {"body": saving.saved(body)} | {
        name: own
        for name, own in fields.items()
        if name not in ("embedding", "positions", "blocks", "norm", "head")
    }
