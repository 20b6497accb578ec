"""Interventions on converted nets, against forward hooks on the modules themselves."""

import numpy as np
import pytest
import torch
from conversion import networks
from torch import nn

import doomformer as df
from doomformer import intervene

DIRECTION = torch.tensor([1.0, -2, 0.5, 0, 1, 3])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def converted(model, inputs):
    fresh = inputs(20)
    return model.eval(), df.convert(model, inputs(300), task="regress"), fresh


@pytest.fixture(scope="module")
def mlp():
    torch.manual_seed(0)
    layers = nn.Linear(4, 6), nn.Sigmoid(), nn.Linear(6, 6), nn.ReLU(), nn.Linear(6, 2)
    return converted(nn.Sequential(*layers), networks.normal(4))


def hooked(model, name, change, x):
    def hook(_, __, y):
        return (change(y[0].clone()), y[1]) if isinstance(y, tuple) else change(y.clone())

    with torch.no_grad(), model.get_submodule(name).register_forward_hook(hook):
        return model(x).numpy()


def setting(key, value):
    def change(y):
        y[key] = value
        return y

    return change


def assert_as_hooked(model, net, x, name, act, change):
    wanted, plain = hooked(model, name, change, x), model(x).detach().numpy()
    error = np.abs(net.predict(x, interventions=act) - wanted).max()
    assert error < 0.2 * np.abs(plain - wanted).max()


@pytest.mark.parametrize(
    ("name", "act", "change"),
    [
        ("1", "1:2", setting(np.s_[:, 2], 0)),
        ("1", "1:-1=0.9", setting(np.s_[:, -1], 0.9)),
        ("0", "0*0.5", lambda y: y / 2),
        ("1", "1*0.75", lambda y: y * 0.75),
        ("0", "0+0.25", lambda y: y + 0.25),
        ("3", "3", torch.zeros_like),
        ("0", intervene.remove("0", DIRECTION), lambda y: y - torch.outer(y @ DIRECTION, DIRECTION) / 15.25),
    ],
)
def test_a_module_is_changed_under_its_name_and_in_its_units(mlp, name, act, change):
    assert_as_hooked(*mlp, name, act, change)


def test_doom_applies_it(mlp):
    _, net, x = mlp
    with df.compile(net) as brain:
        patched = net.decode(brain(net.encode(x), interventions="0:0=0.1;3:0-2"))
    np.testing.assert_array_equal(patched, net.predict(x, interventions="0:0=0.1;3:0-2"))
    assert np.abs(patched - net.predict(x)).max() > 0.01


def test_a_convolutions_units_are_its_channels():
    layers = nn.Conv2d(1, 3, 2), nn.ReLU(), nn.Flatten(), nn.Linear(12, 2)
    parts = converted(nn.Sequential(*layers), networks.normal(1, 3, 3))
    assert_as_hooked(*parts, "1", "1:1@-1,0", setting(np.s_[:, 1, [0, 1], [0, 1]], 0))


def test_positions_count_as_in_the_module_where_only_some_are_computed():
    layers = nn.Linear(2, 4), nn.Tanh(), networks.Calls(lambda _, x: x[:, -1]), nn.Linear(4, 2)
    model, net, x = converted(nn.Sequential(*layers), networks.normal(5, 2))
    values = [0.1, 0.2, -0.3, 0]
    act = intervene.set_to("1", values, position=-1)
    assert_as_hooked(model, net, x, "1", act, setting(np.s_[:, -1], torch.tensor(values)))
    np.testing.assert_array_equal(net.predict(x, interventions="1@0"), net.predict(x))


def test_what_the_counts_cannot_show_is_said(mlp):
    _, net, x = mlp
    for act, message in ("1+0.000001", "rounds to nothing"), ("1*1.001", "rounds to 1"):
        with pytest.raises(df.InputError, match=message):
            net.predict(x, interventions=act)
    with pytest.raises(df.RangeError, match=r"1 holds .* to (0\.9|1\.)\d+ there"):
        net.predict(x, interventions="1=50")
    with pytest.warns(UserWarning, match="clipped"):
        net.predict(x, interventions="1*4")


def test_a_site_that_one_staircase_passes_over_is_not_offered():
    parts = {"first": nn.Linear(3, 3), "bend": nn.ReLU(), "head": nn.Linear(6, 1)}
    model = networks.Calls(lambda m, x: m.head(torch.cat([h := m.bend(m.first(x)), h.tanh()], 1)), **parts)
    sites = df.convert(model, torch.randn(200, 3), levels=7).sites
    assert "first" in sites
    assert "bend" not in sites
