"""The walk over an ONNX graph. Every node is run on one sample, and traced if it depends on the input."""

from collections import ChainMap
from collections.abc import Iterable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import onnx

from doomformer import ir
from doomformer.errors import InputError
from doomformer.frontends.onnx.expansions import by_definition, in_floats
from doomformer.frontends.onnx.operators import OPERATORS, with_defaults
from doomformer.frontends.onnx.running import Opsets, Runner, attributes, initializers, node_runner
from doomformer.frontends.tracing.elementwise import Value, is_live
from doomformer.frontends.tracing.graph import Refused, Tracing
from doomformer.frontends.tracing.probing import Call, learned
from doomformer.ir import Node
from doomformer.ir.graph import Array

_LONGEST_LOOP = 10_000
_UNNAMED = "Div", "Mul", "QuantizeLinear", "Sub"
"""A site after one of these would split what is better rounded as one."""


class Tensor(NamedTuple):
    real: Array
    node: Node | None = None

    @property
    def value(self) -> Value:
        return self.node or self.real

    def at(self, index: int, axis: int) -> "Tensor":
        return Tensor(
            np.asarray(self.real.take(index, axis)),
            self.node and self.node.take(self.node.places.take(index, axis)),
        )


Scope = ChainMap[str, Tensor]


class Walker:
    def __init__(self, graph: Tracing, opsets: Opsets) -> None:
        self._graph, self._opsets = graph, opsets

    def outputs(
        self, graph: onnx.GraphProto, inputs: Sequence[Tensor], outer: Scope, inner: bool = True
    ) -> list[Tensor]:
        scope = outer.new_child({name: Tensor(own) for name, own in initializers(graph).items()})
        scope.update(
            zip([port.name for port in graph.input if port.name not in scope.maps[0]], inputs, strict=True)
        )
        for node in graph.node:
            name = node.name or next(filter(None, node.output))
            self._graph.layer = self._graph.layer if inner else name
            self._walk([node], scope)
            real, x = scope[result := next(filter(None, node.output))]
            is_new = x and not isinstance(ir.moves.source_of(x).op, ir.Name | ir.Input)
            if x and is_new and not inner and node.op_type not in _UNNAMED:
                scope[result] = Tensor(real, self._graph.site(name, x))
        return [scope[port.name] for port in graph.output]

    def _walk(self, nodes: Iterable[onnx.NodeProto], scope: Scope) -> None:
        for node in nodes:
            given = [scope.get(name) for name in node.input]
            if control := getattr(self, f"_{node.op_type.lower()}_node", None):
                scope.update(zip(node.output, control(scope, *given, **attributes(node)), strict=False))
            elif expansion := in_floats(node):
                self._walk(expansion, scope)
            else:
                self._plain(node, scope)

    def _plain(self, node: onnx.NodeProto, scope: Scope) -> None:
        kind, outputs = node.op_type, list(filter(None, node.output))
        feed = {name: scope[name].real for name in node.input if name}
        results = node_runner(node, self._opsets, feed)(feed)
        if not all(hasattr(own, "dtype") for own in results):
            raise InputError(f"{self._graph.layer} ({kind}) gives a sequence, and only tensors are supported")
        scope.update((name, Tensor(np.asarray(own))) for name, own in zip(outputs, results, strict=True))
        read = node.input[: 0 if kind in ("Shape", "Size") else 1 if kind == "CastLike" else None]
        if not (live := {name: x for name in read if name and (x := scope[name].node)}):
            return None

        # ONNX Runtime has every operator for these two types.
        narrow = {feed[name].dtype for name in live} - {np.dtype(np.int64), np.dtype(np.int32)}
        wide = {name: own.astype(np.float32) if own.dtype in narrow else own for name, own in feed.items()}
        runner: Any = cache(partial(node_runner, node, self._opsets, wide))
        constants = [own.shape for name, own in feed.items() if name not in live]
        call = Call(
            list(live.values()),
            [wide[name].dtype for name in live],
            partial(_run, runner, wide, list(live)),
            constants,
            results[0].shape,
        )
        args = [scope[name].value if name else None for name in node.input]
        settings = with_defaults(kind, attributes(node), self._opsets.get("", 0), results[0].dtype)
        trace = (
            partial(OPERATORS[kind], call, *args, **settings) if kind in OPERATORS else partial(learned, call)
        )
        shapes = [scope[name].real.shape if name else None for name in node.output]
        made = self._graph.results(kind, trace, call.live, shapes)
        if (
            kind not in OPERATORS
            and isinstance(getattr(made[0], "op", None), Refused)
            and (body := by_definition(node, self._opsets, feed))
        ):
            return self._walk(body, scope)
        scope.update(
            (name, scope[name]._replace(node=x))
            for name, x in zip(node.output, made, strict=True)
            if name and is_live(x) and x.size
        )

    def _constant(self, x: Tensor) -> Any:
        if x.node:
            raise InputError(
                f"{self._graph.layer} branches or loops on the values of the input; use Where, or a mask"
            )
        return x.real.item()

    def _zipmap_node(self, scope: Scope, x: Tensor, **_: Any) -> list[Tensor]:
        return [x]

    def _if_node(self, scope: Scope, condition: Tensor, then_branch: Any, else_branch: Any) -> list[Tensor]:
        return self.outputs(then_branch if self._constant(condition) else else_branch, [], scope)

    def _loop_node(
        self, scope: Scope, count: Tensor | None, going: Tensor | None, *state: Tensor, body: Any
    ) -> list[Tensor]:
        going, rows = going or Tensor(np.array(True)), []
        for time in self._graph.steps(
            range(min(self._constant(count) if count else _LONGEST_LOOP, _LONGEST_LOOP))
        ):
            if self._constant(going):
                going, *made = self.outputs(body, [Tensor(np.array(time)), going, *state], scope)
                state = tuple(made[: len(state)])
                rows.append(made[len(state) :])
        return [*state, *map(self._stacked, zip(*rows, strict=True))]

    def _scan_node(
        self, scope: Scope, *inputs: Tensor, body: Any, num_scan_inputs: int, **more: Any
    ) -> list[Tensor]:
        if any(map(any, more.values())) or self._opsets[""] < 9:
            raise InputError(
                f"{self._graph.layer} scans backwards, along a later axis or in opset 8; unroll it"
            )
        state, scanned, rows = inputs[:-num_scan_inputs], inputs[-num_scan_inputs:], []
        for time in self._graph.steps(range(len(scanned[0].real))):
            made = self.outputs(body, [*state, *(x.at(time, 0) for x in scanned)], scope)
            state = tuple(made[: len(state)])
            rows.append(made[len(state) :])
        return [*state, *map(self._stacked, zip(*rows, strict=True))]

    def _stacked(self, parts: Sequence[Tensor]) -> Tensor:
        live = any(x.node for x in parts)
        return Tensor(
            np.stack([x.real for x in parts]),
            ir.stack([self._graph.node(x.value) for x in parts]) if live else None,
        )


def _run(runner: Any, feed: dict[str, Array], names: list[str], *arrays: Array) -> list[Array]:
    run: Runner = runner()
    return run(feed | dict(zip(names, arrays, strict=True)))
