import io
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from conversion import networks
from conversion.tracing import assert_read_rightly, read_and_run
from onnx import helper, numpy_helper, parser
from onnxruntime import quantization
from torch import nn

import doomformer as df
from doomformer.frontends.onnx import read
from doomformer.frontends.onnx.running import runner

pytestmark = pytest.mark.filterwarnings("ignore")
X = np.random.default_rng(0).normal(size=(400, 1, 6, 6)).astype(np.float32)


def export(path, opset=17, batch=1):
    torch.manual_seed(0)
    layers = nn.Conv2d(1, 2, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(18, 2)
    torch.onnx.export(
        nn.Sequential(*layers),
        (torch.tensor(X[:batch]),),
        path,
        input_names=["x"],
        opset_version=opset,
        dynamo=False,
    )
    return path


def model_of(nodes, shape, opset, **weights):
    ports = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, s)
        for name, s in (("x", shape), ("y", None))
    ]
    tensors = [numpy_helper.from_array(np.float32(array), name) for name, array in weights.items()]
    graph = helper.make_graph(nodes, "test", ports[:1], ports[1:], tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=7)


def errors(net, source, x, batch=1):
    session = onnxruntime.InferenceSession(source)
    wanted = np.concatenate(
        [session.run(None, {"x": part})[0] for part in x.reshape(-1, batch, *x.shape[1:])]
    )
    assert net.predict(x).shape == wanted.shape
    return np.abs(net.predict(x) - wanted) / np.ptp(wanted, axis=0)


@pytest.mark.parametrize(("opset", "batch"), [(7, 1), (13, 4), (20, 1)])
def test_pytorchs_exports(tmp_path, opset, batch):
    path = export(tmp_path / "model.onnx", opset, batch)
    assert errors(df.convert(path, X[:300]), path, X[300:], batch).max() < 0.01


@pytest.mark.parametrize(
    ("name", "opset", "batch"),
    [
        ("actor_critic", 11, 1),
        ("activations", 20, 1),
        ("cells", 13, 1),
        ("decoder", 17, 1),
        ("gpt", 17, 1),
        ("gru", 9, 3),
        ("recommender", 13, 4),
        ("residual", 13, 2),
        ("table", 17, 1),
        ("text_encoder", 14, 1),
        ("vit", 14, 3),
    ],
)
def test_an_exported_model_is_read_as_it_runs(name, opset, batch):
    torch.manual_seed(0)
    (model, inputs), file = getattr(networks, name)(), io.BytesIO()
    names = list(example) if isinstance(example := inputs(batch), dict) else None
    example = tuple(example.values()) if names else example
    torch.onnx.export(model.eval(), example, file, input_names=names, opset_version=opset, dynamo=False)
    assert_read_rightly(read(onnx.load_from_string(file.getvalue()), inputs(20), None), inputs(20))


BODIES = {
    "a constant times a vector": (13, "[2]", """
        m = Constant<value = float[3, 2] {1, 2, 3, 4, 5, 7}>() y = MatMul(m, x)"""),
    "an old softmax": (11, "[n, 2, 3]", "y = Softmax(x)"),
    "an old opset": (6, "[n, 2, 3]", "y = Relu(x)"),
    "padding with a value": (9, "[n, 3]", "y = Pad<pads = [0, 1, 0, 2], value = 1.5>(x)"),
    "casts": (17, "[n, 3]", "i = Cast<to = 7>(x) f = CastLike(i, x) y = Add(f, x)"),
    "four bits": (21, "[n, 3]", """
        s = Constant<value = float {0.3}>() z = Constant<value = int4 {1}>()
        q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z)"""),
    "a definition": (23, "[n, 2, 3, 4]", "y = Attention<is_causal = 1>(x, x, x)"),
    "an einsum": (13, "[n, 2, 3]", 'y = Einsum<equation = "...ij,...kj->...ki">(x, x)'),
    "a loop": (13, "[n, 3]", """
        count = Constant<value = int64 {3}>()
        y = Loop<body = step (int64 i, bool on, float[n, 3] h) => (bool still, float[n, 3] next) {
            still = Identity(on) t = Tanh(h) next = Add(t, x)
        }>(count, "", x)"""),
}  # fmt: skip


@pytest.mark.parametrize("name", BODIES)
def test_operators_as_they_are_found(name):
    opset, shape, body = BODIES[name]
    model = parser.parse_model(
        f'<ir_version: 10, opset_import: ["": {opset}]> g (float{shape} x) => (float[] y) {{{body}}}'
    )
    x = 2 * np.random.default_rng(0).normal(size=(20, *map(int, filter(str.isdigit, shape))))
    assert_read_rightly(read(model, x, None), x)


@pytest.mark.parametrize(
    ("kind", "gates", "options"),
    [("RNN", 1, {}), ("GRU", 3, {}), ("LSTM", 4, {"activations": ["HardSigmoid", "Tanh", "Relu"] * 2})],
)
def test_recurrent_layers_run_both_ways_to_each_sequences_length(kind, gates, options):
    rng = np.random.default_rng(0)
    nodes = [
        helper.make_node("Transpose", ["x"], ["steps"], perm=[1, 0, 2]),
        helper.make_node(
            kind,
            ["steps", "w", "r", "b", "lengths"],
            ["y", "h"],
            hidden_size=2,
            direction="bidirectional",
            **options,
        ),
    ]
    w, r, b = (rng.normal(size=(2, *shape)) for shape in ((2 * gates, 3), (2 * gates, 2), (4 * gates,)))
    model = model_of(nodes, ["n", 4, 3], 14, w=w, r=r, b=b)
    model.graph.input.append(helper.make_tensor_value_info("lengths", onnx.TensorProto.INT32, ["n"]))
    model.graph.output.append(onnx.ValueInfoProto(name="h"))
    x = {"lengths": rng.integers(1, 5, 20), "x": rng.normal(size=(20, 4, 3))}
    assert_read_rightly(traced := read(model, x, None), x)
    assert traced.outputs == (["y", "h"], [(4, 2, 2), (2, 2)])


def test_a_tree_ensemble_keeps_its_class_names():
    tree = {"treeids": [0, 0, 0], "nodeids": [0, 1, 2], "featureids": [1, 0, 0], "values": [0.3, 0, 0]}
    tree |= {"modes": ["BRANCH_LEQ", "LEAF", "LEAF"], "truenodeids": [1, 0, 0], "falsenodeids": [2, 0, 0]}
    leaves = {"treeids": [0, 0], "nodeids": [1, 2], "ids": [0, 1], "weights": [1.0, 1.0]}
    attributes = {
        f"{kind}_{key}": own
        for kind, part in (("nodes", tree), ("class", leaves))
        for key, own in part.items()
    }
    node = helper.make_node(
        "TreeEnsembleClassifier",
        ["x"],
        ["label", "y"],
        domain="ai.onnx.ml",
        classlabels_strings=["low", "high", "none"],
        **attributes,
    )
    model = model_of([node], ["n", 2], 13)
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 1))
    assert df.convert(model, X[:, 0, 0, :2]).classify([[9, 0.2999], [9, 0.3001]]).tolist() == ["low", "high"]


def test_a_dynamically_quantised_model_is_read_without_its_rounding(tmp_path):
    quantization.quantize_dynamic(
        export(tmp_path / "model.onnx"), tmp_path / "int8.onnx", weight_type=quantization.QuantType.QUInt8
    )
    ours, theirs = read_and_run(read(tmp_path / "int8.onnx", X, None), X)
    assert np.abs(ours - theirs).max() < 0.01 * np.ptp(theirs)


@pytest.mark.parametrize("mode", ["SAME_UPPER", "SAME_LOWER", "VALID"])
def test_auto_pad_with_channels_last(mode):
    nodes = [
        helper.make_node("Transpose", ["x"], ["planes"], perm=[0, 3, 1, 2]),
        helper.make_node("Conv", ["planes", "w"], ["sums"], auto_pad=mode, strides=[2, 1]),
        helper.make_node("AveragePool", ["sums"], ["y"], auto_pad=mode, kernel_shape=[2, 2]),
    ]
    model, x = model_of(nodes, ["n", 6, 6, 1], 11, w=X[:2, :, :3, :2]), X.transpose(0, 2, 3, 1)
    assert errors(df.convert(model, x, task="regress"), model.SerializeToString(), x).max() < 0.01


@pytest.mark.parametrize("form", [quantization.QuantFormat.QDQ, quantization.QuantFormat.QOperator])
def test_models_that_onnx_runtime_has_quantised(tmp_path, form):
    rows, path = ({"x": row[None]} for row in X), tmp_path / "int8.onnx"
    reader = SimpleNamespace(get_next=lambda: next(rows, None))
    kinds = {"activation_type": quantization.QuantType.QUInt8, "per_channel": True, "reduce_range": True}
    quantization.quantize_static(export(tmp_path / "model.onnx"), path, reader, form, **kinds)
    assert np.quantile(errors(df.convert(path, X[:300]), path, X[300:]), 0.99) < 0.01


def test_qonnx_keeps_its_levels():
    def quant(source, result, signed):
        names = [source, "scale", "zero", "bits"]
        return helper.make_node(
            "Quant", names, [result], domain="qonnx.custom_op.general", signed=signed, narrow=0
        )

    nodes = [
        quant("x", "a", 1),
        quant("w", "v", 1),
        helper.make_node("MatMul", ["a", "v"], ["z"]),
        quant("z", "y", 0),
    ]
    x, w = X[:, 0, 0], X[0, 0, :, :3]
    model = model_of(nodes, [1, 6], 9, w=w, scale=0.4, zero=0, bits=3)
    model.opset_import.append(helper.make_opsetid("qonnx.custom_op.general", 1))
    a, v = (np.rint(part / 0.4).clip(-4, 3) * 0.4 for part in (x, w))
    np.testing.assert_allclose(
        df.convert(model, x).predict(x), np.rint(a @ v / 0.4).clip(0, 7) * 0.4, atol=0.02
    )


def quantiser(zero=0, bits=4, **attributes):
    node = helper.make_node(
        "Quant", ["x", "scale", "zero", "bits"], ["y"], domain="onnx.brevitas", **attributes
    )
    return model_of([node], ["n", 1], 11, scale=0.5, zero=zero, bits=bits)


@pytest.mark.parametrize(
    ("options", "levels"),
    [
        ({}, [-2, -2, 0, 1, 2, 2]),
        ({"rounding_mode": "half_even"}, [-2, -2, 0, 1, 2, 2]),
        ({"rounding_mode": "HALF_UP"}, [-3, -2, -1, 1, 2, 3]),
        ({"rounding_mode": "HALF_DOWN"}, [-2, -2, 0, 1, 1, 2]),
        ({"rounding_mode": "UP"}, [-3, -2, -1, 2, 2, 3]),
        ({"rounding_mode": "DOWN"}, [-2, -1, 0, 1, 1, 2]),
        ({"rounding_mode": "CEIL"}, [-2, -1, 0, 2, 2, 3]),
        ({"rounding_mode": "FLOOR"}, [-3, -2, -1, 1, 1, 2]),
        ({"bits": 2, "narrow": 1}, [-1, -1, 0, 1, 1, 1]),
        ({"bits": 1, "zero": 1}, [-2, -2, 0, 0, 0, 0]),
    ],
)
def test_qonnx_rounds_as_its_specification_says(options, levels):
    counts = np.float32([[-2.5], [-1.75], [-0.5], [1.25], [1.5], [2.5]])
    (y,) = runner(quantiser(**options), ["y"])({"x": counts / 2})
    assert (2 * y).ravel().tolist() == levels


@pytest.mark.parametrize(
    ("mode", "rounded"),
    [
        ("FLOOR", np.floor),
        ("DOWN", np.trunc),
        ("UP", lambda x: np.trunc(x) + np.sign(x)),
        ("HALF_UP", np.rint),
    ],
)
def test_a_converted_net_rounds_as_its_model_does(mode, rounded):
    x = X.reshape(-1, 1)[:900].clip(-1.9, 1.9)
    net = df.convert(quantiser(rounding_mode=mode), x[:600], task="regress")
    np.testing.assert_allclose(net.predict(x[600:]), rounded(2 * x[600:]) / 2, atol=0.04)


def test_an_unknown_rounding_is_refused():
    with pytest.raises(df.InputError, match="rounding mode 'STOCHASTIC'"):
        df.convert(quantiser(rounding_mode="STOCHASTIC"), X.reshape(-1, 1))


def test_telemetry_is_off_before_onnx_runtime_loads(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    script = """if True:
        import os, sys

        def stop(event, arguments):
            if event == "import" and arguments[0] == "onnxruntime":
                sys.exit(os.environ.get("ORT_DISABLE_TELEMETRY", "not set"))

        sys.addaudithook(stop)
        import doomformer
        doomformer.convert("model.onnx", [[0], [1]])
    """
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).stderr == b"1\n"


def test_the_commands_keep_the_names_of_the_calibration_columns(tmp_path, command):
    model = model_of([helper.make_node("MatMul", ["x", "w"], ["y"])], ["n", 2], 13, w=[[1], [-2]])
    onnx.save(model, tmp_path / "model.onnx")
    np.savetxt(tmp_path / "calib.csv", X[:, 0, 0, :2], delimiter=",", header="a,b", comments="")
    (tmp_path / "x.csv").write_text("b,a\n1,0\n")
    command("convert", tmp_path / "model.onnx", "--calib", tmp_path / "calib.csv", "-o", tmp_path / "net.npz")
    assert float(command("run", tmp_path / "net.npz", tmp_path / "x.csv").out) == pytest.approx(-2, abs=0.1)


def test_the_commands_take_and_give_floats(tmp_path, command):
    path, net = export(tmp_path / "model.onnx"), tmp_path / "net.npz"
    np.save(tmp_path / "x.npy", X)
    np.savetxt(tmp_path / "x.csv", X[:3].reshape(3, -1), delimiter=",")
    report = command(
        "convert", path, "--calib", tmp_path / "x.npy", "-o", net, "--task", "regress", "--json"
    ).json
    assert report["worst_error"] < 0.01
    assert (
        command("run", net, tmp_path / "x.csv", "--json").json["outputs"]
        == df.load(net).predict(X[:3]).tolist()
    )

    np.save(tmp_path / "last.npy", X.reshape(400, 6, 3, 2))
    for arguments in ("run", net), ("convert", path, "-o", net, "--calib"):
        assert "shape (1, 6, 6)" in command(*arguments, tmp_path / "last.npy", status=1).err

    path.write_bytes(b"\xff" * 99)
    assert "damaged" in command("convert", path, "--calib", tmp_path / "x.npy", "-o", net, status=1).err


def test_the_opset_that_onnx_writes_by_default_is_read():
    model = model_of([helper.make_node("Relu", ["x"], ["y"])], ["n", 2], onnx.defs.onnx_opset_version())
    x = X[:, 0, 0, :2]
    np.testing.assert_allclose(df.convert(model, x, task="regress").predict(x), x.clip(0), atol=0.04)
