"""The compiler's promises, in the real engine."""

import numpy as np
import pytest
from corpus import CORPUS, inputs_for, random_mlp, xor
from editing import edited

import doomformer as df
from doomformer.backend.boot import BOOT_TICS
from doomformer.circuit import ops


class Counter(df.Net):
    """Counts from 7 in steps of x + 1, modulo 50: it does not rest even when its input does."""

    input_size = 1

    def evaluate(self, x, state):
        count = state.get("count", 7)
        state["count"] = (count + x[0] + 1) % 50
        return {"y": np.array(count)}

    def lower(self, circuit):
        count = circuit.name("y", circuit.register("count", (), 0, 49, initial=7))
        circuit.assign("count", ops.remainder(count + circuit.input("x", (), 0, 9) + 1, 50))

    def fields(self):
        return {}


def test_xor_as_pasted():
    with df.compile(xor()) as brain:
        assert brain([[0, 0], [0, 1], [1, 0], [1, 1]]).tolist() == [[0], [1], [1], [0]]
        assert brain([1, 0]).tolist() == [1]
        assert brain(np.empty((0, 2))).shape == (0, 1)
        assert (brain.info.dolls, brain.info.tics, brain.info.checked) == (5, 1, 8)


@pytest.mark.parametrize("case", CORPUS)
def test_the_corpus_is_exact_in_one_tic(case):
    net = CORPUS[case]()
    x = inputs_for(net, 6)
    with df.compile(net) as brain:
        np.testing.assert_equal(brain.run(x), net.reference(x))
        assert brain.session.game.doom.get_episode_time() == BOOT_TICS + len(x)


@pytest.mark.parametrize(("opt", "tics"), [(0, 3), (1, 1), (2, 1)])
def test_every_opt_gives_the_same_values(opt, tics):
    net = random_mlp([30, 9, 4], 2000, [[1, 2], range(-9000, 9000, 900)], argmax=True)
    x = inputs_for(net)
    with df.compile(net, opt) as brain:
        np.testing.assert_equal(brain.run(x), net.reference(x))
        assert brain.info.tics == tics


@pytest.mark.parametrize("opt", [0, 3])
def test_a_register_starts_with_the_first_pass_and_again_after_a_reset(opt):
    with df.compile(Counter(), opt) as brain:
        assert brain([[0], [0], [9], [3], [0]]).tolist() == [7, 8, 9, 19, 23]
        assert [brain.watch()["y"] for _ in range(30)] == [(24 + tic) % 50 for tic in range(30)]
        brain.reset()
        assert brain([5]) == 7


def test_an_edited_weight_fails_by_that_much_on_the_inputs_that_cross_it(tmp_path):
    net = df.MLP([[[3, 5], [7, 11]]], [[0, 100]], [[1, 2]], signed_input=False)
    scale = df.compile(net).level.placement.scale[2]
    forces = {b"arg1=%d;" % (5 * units): b"arg1=%d;" % (9 * units) for units in (scale, -scale)}
    wad = edited(df.compile(net).wad, tmp_path, forces, count=1)
    with df.compile(net, wad=wad) as brain:
        for x in np.ndindex(3, 3):
            right = net.reference(x)["y"]
            if x[1] < 1:
                assert brain(x).tolist() == right.tolist()
                continue
            with pytest.raises(df.MismatchError) as failure:
                brain(x)
            assert failure.value.mismatches == [("y[0]", right[0] + 4, right[0])]


def test_builds_are_deterministic(tmp_path):
    for name in "ab":
        df.compile(CORPUS["many levels"]()).level.save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_net_past_the_arena_is_refused_before_a_game_starts():
    with pytest.raises(df.RangeError, match="do not fit one map"):
        df.compile(
            df.MLP([np.full((900, 1), 29_000) + np.arange(900)[:, None]], [np.zeros(900)], [[1]], False),
            mode="map",
        )
