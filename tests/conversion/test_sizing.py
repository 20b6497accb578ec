"""What `convert` and `plan` say of a float model's needs."""

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper
from sklearn.ensemble import RandomForestRegressor
from torch import nn

import doomformer as df

X = np.random.default_rng(0).normal(size=(300, 6))


@pytest.fixture
def mlp():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(6, 16), nn.ReLU(), nn.Linear(16, 2))


@pytest.fixture
def files(tmp_path):
    weights = numpy_helper.from_array(np.random.default_rng(1).normal(size=(6, 3)).astype(np.float32), "w")
    x, y = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, n]) for name, n in (("x", 6), ("y", 3))
    )
    graph = helper.make_graph([helper.make_node("MatMul", ["x", "w"], ["y"])], "g", [x], [y], [weights])
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8),
        tmp_path / "m.onnx",
    )
    np.save(tmp_path / "x.npy", X)
    return tmp_path / "m.onnx", "--calib", tmp_path / "x.npy"


def test_a_small_models_plan_is_that_of_its_net(mlp):
    assert df.plan(mlp, X, tolerance=0.05).map.lines == df.plan(df.convert(mlp, X, tolerance=0.05)).map.lines
    forest = RandomForestRegressor(3, random_state=0).fit(X, X.sum(1))
    assert df.plan(forest).map.lines == df.plan(df.convert(forest, X)).map.lines


def test_a_plan_needs_no_data_if_the_input_has_a_known_shape(mlp, command, files):
    assert df.plan(mlp).recommendation == command("plan", files[0], "--json").json["recommendation"] == "map"
    with pytest.raises(df.InputError, match="does not say what shape its input has"):
        df.plan(nn.Conv2d(1, 2, 3))
    assert df.plan(nn.Conv2d(1, 2, 3), X[:8].reshape(3, 1, 4, 4)).map.fits


def test_a_large_model_is_announced_before_the_work(mlp, monkeypatch, capsys):
    df.convert(mlp, X)
    assert not capsys.readouterr().err
    monkeypatch.setattr("doomformer.conversion._LARGE", 10)
    df.convert(mlp, X)
    assert "rough conversion: The net needs about" in capsys.readouterr().err


def test_a_machine_that_is_too_small_is_told_what_would_help(mlp, command, files, monkeypatch, tmp_path):
    monkeypatch.setenv("DOOMFORMER_MEMORY_GB", "0.01")
    with pytest.warns(UserWarning, match=r"cannot run the net: it needs .* MB .* larger tolerance"):
        df.convert(mlp, X)
    for arguments in ("plan", *files), ("convert", *files, "-o", tmp_path / "net.npz"):
        assert "larger tolerance" in command(*arguments).out


def test_the_command_takes_a_tolerance_and_class_names(command, files, tmp_path):
    convert = "convert", *files, "-o", tmp_path / "net.npz", "--json"
    errors = [
        command(*convert, "--task", "regress", "--tolerance", share).json["worst_error"]
        for share in (0.1, 0.002)
    ]
    assert errors[1] < 0.002 < errors[0] < 0.1
    command(*convert, "--class-names", "imp, demon,baron")
    assert df.load(tmp_path / "net.npz").class_names == ("imp", "demon", "baron")
    assert "--calib" in command("convert", files[0], "-o", tmp_path / "net.npz", status=1).err
