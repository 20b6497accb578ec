"""An integer graph as plain lists, dicts and arrays, for a model file."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from doomformer import ir
from doomformer.errors import InputError
from doomformer.ir import Operator, TensorGraph


def saved(graph: TensorGraph) -> list[dict[str, Any]]:
    """An operator that several nodes share is kept once."""
    rows, first = [], dict[Operator, int]()
    for number, (op, args, layer) in enumerate(graph.rows()):
        own = _plain(op) if first.setdefault(op, number) == number else {"like": first[op]}
        rows.append({**own, "args": args, "layer": layer})
    return rows


def restored(rows: Sequence[Mapping[str, Any]]) -> TensorGraph:
    ops: list[Operator] = []
    for row in rows:
        ops.append(
            ops[row["like"]] if "like" in row else _rebuilt({key: row[key] for key in ("op", "parameters")})
        )
    graph = TensorGraph.from_rows(
        (op, row["args"], str(row["layer"])) for op, row in zip(ops, rows, strict=True)
    )
    if not all(node.integers for node in graph.nodes):
        raise InputError("its graph is not all of integers")
    return graph


def _plain(value: Any) -> Any:
    if isinstance(value, Operator):
        return {
            "op": type(value).__name__,
            "parameters": {k: _plain(v) for k, v in value.parameters().items()},
        }
    if sparse.issparse(value):
        return sparse_fields(value)
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def _rebuilt(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return value
    if "op" not in value:
        return sparse_from(value)
    kind = getattr(ir, value["op"], None)
    if not (isinstance(kind, type) and issubclass(kind, Operator)):
        raise InputError(f"this release knows no operator {value['op']!r}; upgrade doomformer")
    return kind(**{name: _rebuilt(parameter) for name, parameter in value["parameters"].items()})


def sparse_fields(rows: sparse.csr_array) -> dict[str, Any]:
    """As gaps, the columns of an unrolled convolution repeat, and so compress well."""
    parts = {"data": rows.data, "gaps": np.diff(rows.indices, prepend=0), "starts": rows.indptr}
    return {**parts, "shape": [int(length) for length in rows.shape]}


def sparse_from(fields: Mapping[str, Any]) -> sparse.csr_array:
    rows = sparse.csr_array(
        (fields["data"], np.cumsum(fields["gaps"]), fields["starts"]), tuple(fields["shape"])
    )
    rows.check_format()
    return rows
