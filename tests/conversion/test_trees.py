"""ONNX's tree ensembles, against ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

import doomformer as df
from doomformer import ir
from doomformer.frontends import trees
from doomformer.frontends.tabular import value_of

MODES = "LEQ", "LT", "GTE", "GT", "EQ", "NEQ"
GRID = np.arange(-3, 4, dtype=np.float32) / 10
"""Values fall on the very thresholds, which doubles do not hold."""


def rows(count, seed):
    return np.random.default_rng(seed).choice([*GRID, 1, 2, 3, np.nan], (count, 3)).astype(float).round(1)


def numbered(prefix, outputs, least=-1):
    """Four full trees of 7 splits, with every kind of comparison."""
    random, nodes = np.random.default_rng(0), np.tile(np.arange(15), 4)
    tree, leaf = np.arange(60) // 15, nodes >= 7
    return {
        "nodes_treeids": tree.tolist(),
        "nodes_nodeids": nodes.tolist(),
        "nodes_featureids": random.integers(3, size=60).tolist(),
        "nodes_values": random.choice(GRID, 60).tolist(),
        "nodes_modes": ["LEAF" if own else f"BRANCH_{random.choice(MODES)}" for own in leaf],
        "nodes_truenodeids": ((2 * nodes + 1) * ~leaf).tolist(),
        "nodes_falsenodeids": ((2 * nodes + 2) * ~leaf).tolist(),
        "nodes_missing_value_tracks_true": random.integers(2, size=60).tolist(),
        f"{prefix}_treeids": tree[leaf].tolist(),
        f"{prefix}_nodeids": nodes[leaf].tolist(),
        f"{prefix}_ids": random.integers(outputs, size=32).tolist(),
        f"{prefix}_weights": (random.uniform(least, 1, 32) / 4).tolist(),
    }


def listed():
    tensors = {
        "nodes_modes": np.array([6, 1, 6], np.uint8),
        "nodes_splits": np.array([0, 0.1, 0], np.float32),
        "membership_values": np.array([1, 3, np.nan, 2, np.nan], np.float32),
        "leaf_weights": np.array([1, -2, 3.5, 0.25], np.float32),
    }
    return tensors | {
        "n_targets": 2,
        "tree_roots": [0],
        "nodes_featureids": [0, 1, 2],
        "nodes_truenodeids": [1, 0, 2],
        "nodes_trueleafs": [0, 1, 1],
        "nodes_falsenodeids": [2, 1, 3],
        "nodes_falseleafs": [0, 1, 1],
        "nodes_missing_value_tracks_true": [1, 0, 0],
        "leaf_targetids": [0, 1, 0, 1],
    }


TWO, THREE = {"classlabels_int64s": [0, 1]}, {"classlabels_strings": ["imp", "demon", "baron"]}
CLASSIFIER, REGRESSOR, ENSEMBLE = trees.ONNX_ENSEMBLES
CASES = {
    "sum": (REGRESSOR, numbered("target", 2) | {"n_targets": 2}),
    "average": (
        REGRESSOR,
        numbered("target", 1) | {"n_targets": 1, "aggregate_function": "AVERAGE", "base_values": [3.0]},
    ),
    "softmax": (CLASSIFIER, numbered("class", 3) | THREE | {"post_transform": "SOFTMAX"}),
    "sigmoid": (
        CLASSIFIER,
        numbered("class", 1) | TWO | {"post_transform": "LOGISTIC", "base_values": [0.1]},
    ),
    "one share": (CLASSIFIER, numbered("class", 1, least=0) | TWO),
    "one score": (CLASSIFIER, numbered("class", 1) | TWO),
    "sets": (ENSEMBLE, listed()),
}


def model_of(kind, attributes, *before):
    given = {
        name: numpy_helper.from_array(own) if hasattr(own, "dtype") else own
        for name, own in attributes.items()
    }
    label = TensorProto.STRING if "classlabels_strings" in given else TensorProto.INT64
    outputs = [("label", label)] * (kind == CLASSIFIER) + [("y", TensorProto.FLOAT)]
    graph = helper.make_graph(
        [
            *before,
            helper.make_node(
                kind, ["z" if before else "x"], [name for name, _ in outputs], domain="ai.onnx.ml", **given
            ),
        ],
        "trees",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, 3])],
        [helper.make_tensor_value_info(*output, None) for output in outputs],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 5 if kind == ENSEMBLE else 3)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def wanted(model, x):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(["y"], {"x": x.astype(np.float32)})[0]


def read(kind, attributes):
    return trees.from_onnx(kind, attributes, ir.TensorGraph().add(ir.Input("x", (1, 3))))


@pytest.mark.parametrize("name", CASES)
def test_an_ensemble_is_read_as_onnx_runtime_runs_it(name):
    x, node = rows(500, 0), read(*CASES[name])
    truth = wanted(model_of(*CASES[name]), x)
    assert len(np.unique(truth, axis=0)) > 3
    np.testing.assert_allclose(value_of(node, x)[:, 0], truth, atol=1e-5)


def test_a_file_of_trees_runs_in_doom_on_a_table_with_gaps(command, tmp_path):
    (tmp_path / "trees.onnx").write_bytes((model := model_of(*CASES["softmax"])).SerializeToString())
    for name, x in ("calib", rows(50, 1)), ("fresh", rows(200, 2)):
        np.savetxt(tmp_path / f"{name}.csv", x, delimiter=",")
    command("convert", tmp_path / "trees.onnx", "--calib", tmp_path / "calib.csv", "-o", tmp_path / "net.npz")
    result = command("run", tmp_path / "net.npz", tmp_path / "fresh.csv", "--json").json
    np.testing.assert_allclose(result["outputs"], wanted(model, x), atol=1e-5)
    assert set(result["classes"]) == set(THREE["classlabels_strings"])


def step(kind, **attributes):
    return helper.make_node(kind, ["x"], ["z"], domain="ai.onnx.ml", **attributes)


def test_a_scaler_before_trees_rounds_as_it_does_in_onnx_runtime():
    model = model_of(*CASES["sum"], step("Scaler", offset=[0.7] * 3, scale=[1 / 3] * 3))
    x = rows(600, 0) * 3 + 0.7
    np.testing.assert_allclose(df.convert(model, x[:50]).predict(x), wanted(model, x), atol=1e-4)


def test_gaps_never_pass_an_imputer_unfilled():
    model = model_of(*CASES["sum"], step("Imputer", imputed_value_floats=[0.1], replaced_value_float=np.nan))
    with pytest.raises(df.InputError, match="has no value for feature"):
        df.convert(model, np.nan_to_num(rows(50, 0))).predict(rows(50, 0))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"aggregate_function": "MAX"}, "MAX of its trees"),
        ({"nodes_truenodeids": [0] * 60}, "back into itself"),
        ({"nodes_featureids": [3] * 60}, "feature 3, but there are 3"),
    ],
)
def test_an_ensemble_that_cannot_be_read_says_why(change, message):
    with pytest.raises(df.InputError, match=message):
        value_of(read(REGRESSOR, CASES["sum"][1] | change), rows(2, 0))
