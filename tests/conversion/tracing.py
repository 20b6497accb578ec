"""What a front end reads, before any rounding."""

import numpy as np

from doomformer.nets.samples import by_port


def read_and_run(traced, x):
    """The float graph's outputs and the model's own, both flat."""
    rows, graph = traced.inputs.samples(x, "x")[0], traced.output.graph
    values = {graph.inputs[name]: own for name, own in by_port(graph, rows).items()}
    for node in graph.needed([traced.output]):
        if node not in values:
            values[node] = node.op.evaluate(*(values[arg] for arg in node.args))
    return values[traced.output].reshape(len(rows), -1), traced.run(rows)


def assert_read_rightly(traced, x):
    ours, theirs = read_and_run(traced, x)
    assert np.ptp(theirs, axis=0).max() > 1e-3
    np.testing.assert_allclose(ours, theirs, 1e-3, 1e-4)
