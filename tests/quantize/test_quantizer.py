import numpy as np
import pytest
from quantize.float_graphs import MODELS, quantised, relu_mlp, tanh_mlp

import doomformer as df
from doomformer import ir
from doomformer.frontends.traced import Traced
from doomformer.quantize.calibration import Calibration


def converted(model, calibration=None, task="regress", **options):
    graph, size = ir.TensorGraph(), MODELS[model]
    y = ir.Name("out")(model(graph.add(ir.Input("x", [size])), np.random.default_rng(0)))

    def run(rows):
        return graph.evaluate({"x": rows})["out"]

    rows = np.random.default_rng(1).normal(size=(600, size)) if calibration is None else calibration
    traced = Traced(y.args[0], (size,), y.shape, run, rounds=model is quantised)
    return Calibration(traced, rows, task, options.pop("tolerance", 0.01), **options), run


@pytest.mark.parametrize("model", MODELS)
def test_each_kind_of_operator_keeps_the_promise_on_new_rows_and_runs_exactly(model, tmp_path):
    calibration, run = converted(model, task="classify" if model is relu_mlp else "regress")
    net, fresh = calibration.smallest(), np.random.default_rng(2).normal(size=(500, MODELS[model]))
    errors = np.abs(net.predict(fresh) - run(fresh))
    assert errors.max() < (0.02 if model is relu_mlp else 0.01 * np.ptp(run(fresh), axis=0).max())
    net.save(tmp_path / "net.npz")
    with df.compile(df.load(tmp_path / "net.npz")) as brain:
        assert np.array_equal(net.decode(brain(net.encode(fresh[:4]))), net.predict(fresh[:4]))


def test_a_quantised_model_converts_exactly():
    calibration, run = converted(quantised)
    fresh = np.random.default_rng(2).normal(size=(500, 6))
    assert np.allclose(calibration.smallest().predict(fresh), run(fresh), atol=1e-6)


def test_a_row_that_would_be_clipped_is_refused_or_right():
    calibration, run = converted(tanh_mlp)
    net, refused = calibration.smallest(), 0
    for row in np.random.default_rng(3).normal(size=(100, 1, 4)) * 4:
        try:
            assert np.all(np.abs(net.predict(row) - run(row)) < 0.015 * calibration.goal.ranges)
        except df.RangeError:
            refused += 1
            assert np.isfinite(net.predict(row, clip=True)).all()
    assert 0 < refused < 50
