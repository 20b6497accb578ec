"""Every site of a transformer takes every kind of intervention."""

import numpy as np
import pytest

import doomformer as df
from doomformer import intervene
from doomformer.interpret import planted_model
from doomformer.nets.transformer import random_inputs, random_transformer


def everything(net, rng, rows):
    acts = []
    for name, site in net.sites.items():
        direction, push = rng.normal(size=(2, rows, site.size))
        kinds = [intervene.remove(name, direction), intervene.scale(name, rng.uniform(-4, 4), unit=0)]
        acts += [*kinds[rng.integers(3) :], intervene.add(name, np.tanh(push) * site.hi / 2), f"{name}:0@0"]
    return acts


@pytest.mark.parametrize("seed", range(5))
def test_the_sites_are_the_named_values_and_idle_gates_change_nothing(seed):
    rng = np.random.default_rng(seed)
    net = random_transformer(rng)
    x = random_inputs(net, rng, 12)
    plain, gated = net.reference(x), net.reference(x, "*+0")
    assert {name: site.shape for name, site in net.sites.items()} | {"y": (net.tokens,)} == {
        name: values.shape[1:] for name, values in plain.items()
    }
    assert all(np.array_equal(plain[name], gated[name]) for name in plain)


@pytest.mark.parametrize(
    ("attention", "norm", "mode"), [("softmax", "layer", "map"), ("relu", "none", "tiles")]
)
def test_all_sites_patched_at_once_are_exact_in_doom(attention, norm, mode):
    rng = np.random.default_rng(3)
    net = random_transformer(rng, 4, layers=1, width=4, heads=2, context=3, attention=attention, norm=norm)
    x = random_inputs(net, rng, 9)
    acts = everything(net, rng, len(x))
    with df.compile(net, mode=mode, tile_lines=60_000) as brain:
        logits = brain.run(x, acts)["logits"]
        assert (brain.info.maps > 1) == (mode == "tiles")
        assert np.array_equal(brain.run(x)["logits"], net.reference(x)["logits"])
    assert np.array_equal(logits, net.reference(x, acts)["logits"])
    assert not np.array_equal(logits, net.reference(x)["logits"])


def test_a_patch_acts_at_its_position_and_later_ones_read_it_from_the_cache():
    net = planted_model()
    x = net.inputs([0, 1, 2])
    with df.compile(net) as brain:
        assert brain(x)[-1].argmax() == 3
        with pytest.raises(df.InputError, match="start at position 0"):
            brain(x[2], "L0.v")
        assert brain(x, intervene.resample("L0.v", [0, 3, 0], head=1, position=1))[-1].argmax() == 1
        assert brain(x, intervene.resample("L0.v", [0, 3, 0], head=1, position=2))[-1].argmax() == 3
        assert brain.generate([0, 1, 2], interventions="L0.z:h1;L0.z:h1:0=1") == [0, 1, 2, 2]
        assert np.array_equal(brain.logits([0, 1], "x0@1"), net.logits([0, 1], "x0@1"))


def test_a_patched_pattern_stays_causal():
    net = planted_model()
    assert np.array_equal(net.reference(net.inputs([0, 1, 2]), "L0.p:h0=1")["L0.p"][:, 0], np.tri(3))


def test_a_value_stops_at_its_sites_width_and_cannot_be_set_past_it():
    net = planted_model()
    assert net.reference(net.inputs([0]), "x0:0+14")["x0"][0, 0] == 7
    with pytest.raises(df.RangeError, match="x0 holds -7 to 7, so 8 is too much"):
        net.reference(net.inputs([0]), "x0=8")
    with pytest.raises(df.InputError, match=r"no site 'L0\.attn_o'; did you mean L0\.ao"):
        net.reference(net.inputs([0]), "L0.attn_o")


def test_a_negative_position_counts_from_the_end_of_each_sequence():
    net = planted_model()
    x = np.vstack([net.inputs([0, 1, 2]), net.inputs([3, 1])])
    zeroed = ~net.reference(x, interventions="x0@-1")["x0"].any(1)
    assert zeroed.tolist() == [False, False, True, False, True]
