"""The float nets here are stepped straight from NIR's equations."""

import nir
import numpy as np
import pytest
import torch
from torch.nn import functional

import doomformer as df

DT = 1e-3
RNG = np.random.default_rng(0)
W_IN, W_BACK, W_OUT = RNG.normal(0.1, 0.4, (8, 5)), RNG.normal(0, 0.2, (8, 8)), RNG.normal(0.2, 0.4, (3, 8))
SPIKES = (RNG.random((300, 5)) < 0.3).astype(int)


def full(size, **constants):
    return {name: np.full(size, float(value)) for name, value in constants.items()}


def chain(*nodes):
    return nir.NIRGraph.from_list(*nodes)


def recurrent_cuba():
    constants = full(8, tau_syn=2 * DT, tau_mem=5 * DT, r=4, v_leak=-1, v_threshold=0.5, v_reset=-1.2, w_in=2)
    nodes = {"input": nir.Input([8]), "lif": nir.CubaLIF(**constants), "back": nir.Linear(W_BACK)}
    edges = [("input", "lif"), ("lif", "back"), ("back", "lif"), ("lif", "output")]
    return nir.NIRGraph(nodes | {"output": nir.Output([8])}, edges)


def float_hidden_spikes():
    current, v, z = np.zeros(8), np.full(8, -1.0), np.zeros(8)
    for x in SPIKES:
        current += (2 * (W_IN @ x + 0.05 + W_BACK @ z) - current) / 2
        v += (-1 - v + 4 * current) / 5
        z = v > 0.5
        v[z] = -1.2
        yield z


def test_a_recurrent_file_fires_in_doom_as_the_float_net_does(tmp_path):
    last = nir.LIF(**full(3, tau=4 * DT, r=4, v_leak=0, v_threshold=1))
    graph = chain(nir.Affine(W_IN, np.full(8, 0.05)), recurrent_cuba(), nir.Linear(W_OUT), last)
    nir.write(tmp_path / "net.nir", graph)
    v, wanted = np.zeros(3), []
    for z in float_hidden_spikes():
        v += (4 * W_OUT @ z - v) / 4
        wanted.append(v > 1)
        v[v > 1] = 0
    assert np.sum(wanted) > 50
    net = df.SpikingNet.from_nir(tmp_path / "net.nir", dt=DT, calibration=SPIKES)
    assert np.abs(net.reference(SPIKES)["y"].sum(0) - np.sum(wanted, 0)).max() <= 2
    with df.compile(net) as brain:
        assert np.mean(brain(SPIKES[:40]) == wanted[:40]) > 0.95


@pytest.mark.parametrize("leaky", [False, True])
def test_a_readout_that_does_not_spike_gives_potentials(leaky):
    tail = [nir.LI(**full(3, tau=2 * DT, r=2, v_leak=0))] * leaky
    graph = chain(nir.Affine(W_IN, np.full(8, 0.05)), recurrent_cuba(), nir.Linear(W_OUT), *tail)
    wanted = [np.zeros(3)]
    for z in float_hidden_spikes():
        wanted.append(wanted[-1] * leaky / 2 + W_OUT @ z)
    got = df.SpikingNet.from_nir(graph, dt=DT).reference(SPIKES[:40])["y"]
    assert np.corrcoef(got.ravel(), np.ravel(wanted[1:41]))[0, 1] > 0.99


def test_nir_fires_only_above_its_threshold():
    graph = chain(nir.Scale(np.array([0.5])), nir.IF(**full(1, r=1, v_threshold=1)))
    assert df.SpikingNet.from_nir(graph, dt=1).reference([[1]] * 4)["y"].ravel().tolist() == [0, 0, 1, 0]


def test_a_neuron_that_leaks_past_its_threshold_fires_by_itself():
    graph = chain(nir.LIF(**full(1, tau=2, r=1, v_leak=1.2, v_threshold=1)))
    assert df.SpikingNet.from_nir(graph, dt=1).reference([[0]] * 6)["y"].ravel().tolist() == [0, 0, 1] * 2


def test_long_inhibition_takes_as_long_to_undo():
    graph = chain(nir.Linear(np.array([[0.25, -0.25]])), nir.IF(**full(1, r=1, v_threshold=1)))
    net = df.SpikingNet.from_nir(graph, dt=1)
    with df.compile(net) as brain:
        assert np.flatnonzero(brain([[0, 1]] * 300 + [[1, 0]] * 310)).tolist() == [604, 609]
    with pytest.raises(df.RangeError, match=r"past its floor.*longer runs as calibration"):
        net.reference([[0, 1]] * 1500)
    net = df.SpikingNet.from_nir(graph, dt=1, calibration=[[0, 1]] * 1500)
    assert net.reference([[0, 1]] * 1500)["potentials"][-1].tolist() == [-375 * 4096]


@pytest.mark.parametrize("weight", [3, -3])
def test_a_leaky_neuron_follows_inputs_far_stronger_than_its_calibration(weight):
    graph = chain(nir.Scale(np.array([weight])), nir.CubaLI(**full(1, tau_syn=4, tau_mem=8, r=1, v_leak=0)))
    got = df.SpikingNet.from_nir(graph, dt=1, calibration=[[1], [0]]).reference([[1]] * 200)["y"].ravel()
    current, wanted = 0, [0]
    for _ in got:
        current += (weight - current) / 4
        wanted.append(wanted[-1] + (current - wanted[-1]) / 8)
    np.testing.assert_allclose(got / got[0], np.divide(wanted[1:], wanted[1]), rtol=0.01)


def test_convolutions_and_pools_feed_neurons_with_scalar_constants():
    first, second, last = (RNG.normal(0.1, 0.4, shape) for shape in [(4, 1, 3, 3), (3, 4, 2, 2), (2, 12)])
    bias, frames = RNG.normal(0, 0.1, 4), (RNG.random((60, 2, 7, 7)) < 0.3).astype(int)
    thresholds = np.array([0.5, 1, 2])[:, None, None]
    nodes = [
        nir.Input([2, 7, 7]),
        nir.Conv2d(None, first, 1, "same", 1, 2, bias),
        nir.LIF(**full((), tau=2, r=2, v_leak=0, v_threshold=1)),
        nir.AvgPool2d(2, 2, 0),
        nir.Conv2d((3, 3), second, 2, 1, 1, 1, np.zeros(3)),
        nir.IF(np.ones((3, 1, 1)), thresholds),
        nir.Flatten({"input": None}, 0),
        nir.Linear(last),
        nir.Output([2]),
    ]
    edges = [(str(at), str(at + 1)) for at in range(len(nodes) - 1)]
    graph = nir.NIRGraph({str(at): node for at, node in enumerate(nodes)}, edges, type_check=False)

    u, v, wanted = 0, 0, []
    for frame in torch.tensor(frames).double():
        u = u / 2 + functional.conv2d(frame, torch.tensor(first), torch.tensor(bias), padding=1, groups=2)
        pooled, u = functional.avg_pool2d((u > 1).double(), 2), u * (u <= 1)
        v = v + functional.conv2d(pooled, torch.tensor(second), stride=2, padding=1).numpy()
        wanted.append(last @ (v > thresholds).ravel())
        v *= v <= thresholds
    with df.compile(df.convert(graph, frames, dt=1)) as brain:
        got = brain(frames.reshape(60, -1))
    assert np.corrcoef(got.ravel(), np.ravel(wanted))[0, 1] > 0.99


def test_the_commands_take_a_nir_file(command, tmp_path):
    nir.write(file := tmp_path / "net.nir", chain(nir.Linear(W_IN), recurrent_cuba()))
    np.savetxt(spikes := tmp_path / "spikes.csv", SPIKES[:30], "%d", ",")
    convert = "convert", file, "--calib", spikes, "-o", tmp_path / "net.npz"
    assert "give dt= (--dt)" in command(*convert, status=1).err
    assert "takes no option task" in command(*convert, "--dt", DT, "--task", "classify", status=1).err
    command(*convert, "--dt", DT)
    outputs = command("run", tmp_path / "net.npz", spikes, "--json").json["outputs"]
    assert outputs == df.convert(file, SPIKES[:30], dt=DT).reference(SPIKES[:30])["y"].tolist()
    assert np.sum(outputs) > 10
    assert command("plan", file, "--dt", DT, "--json").json["recommendation"] == "map"


def test_a_coarse_rounding_is_warned_of():
    with pytest.warns(UserWarning, match="higher resolution"):
        df.SpikingNet.from_nir(chain(nir.Linear(W_IN / 3), recurrent_cuba()), dt=DT, resolution=1)


def test_what_cannot_be_imported_is_named(tmp_path):
    (tmp_path / "text.nir").write_text("no")
    for source, dt, message in [
        (tmp_path / "absent.nir", DT, "no such file"),
        (tmp_path / "text.nir", DT, "that nir.write wrote"),
        (recurrent_cuba(), 1, "the dt that the net was trained with"),
        (chain(nir.Delay(np.ones(8)), nir.Threshold(np.ones(8))), DT, r"\(Delay\), threshold \(Threshold\)"),
        (chain(nir.LI(**full(5, tau=1, r=1, v_leak=0)), nir.Linear(W_IN)), DT, "only to the output"),
        (
            chain(nir.Linear(np.ones((1, 200_000))), nir.IF(**full(1, r=1, v_threshold=1))),
            DT,
            "200,000 inputs",
        ),
    ]:
        with pytest.raises(df.InputError, match=message):
            df.SpikingNet.from_nir(source, dt=dt)
