import numpy as np
import pytest

import doomformer as df


def test_a_neuron_leaks_fires_and_resets_in_doom():
    with df.compile(df.SpikingNet([[60]], threshold=100, decay=0.5, reset=-20)) as brain:
        steps = [brain.step([x]) for x in (1, 1, 1, 0, 0)]
    assert [step["potentials"][0] for step in steps] == [60, 90, 105, -10, -5]
    assert [step["spikes"][0] for step in steps] == [0, 0, 1, 0, 0]


def test_recurrent_spikes_arrive_a_step_after_forward_ones():
    onward = [[0, 0], [1, 0]]
    late = df.SpikingNet([[1], [0]], onward, threshold=1)
    at_once = df.SpikingNet([[1], [0]], forward_weights=onward, threshold=1)
    assert late.reference([[1], [0]])["y"].tolist() == [[1, 0], [0, 1]]
    assert at_once.reference([[1], [0]])["y"].tolist() == [[1, 1], [0, 0]]


def test_a_current_outlasts_its_spike():
    net = df.SpikingNet([[8]], threshold=99, decay=0, current_decay=0.5, readout="potentials")
    assert net.reference([[1], [0], [0]])["y"].tolist() == [[8], [4], [2]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"decay": 230}, "from 0 to 1"),
        ({"decay": float("nan")}, "from 0 to 1"),
        ({"threshold": [1, 2, 3]}, "one number or 2"),
        ({"threshold": 0}, "at least 1"),
        ({"threshold": 10**8}, "scale its weights"),
        ({"reset": 11}, "reset <= threshold"),
        ({"recurrent_weights": [[1, 1]]}, r"give \(2, 2\)"),
        ({"forward_weights": [[0, 1], [0, 0]]}, "later neurons"),
        ({"outputs": [2]}, "from 0 to 1"),
    ],
)
def test_bad_nets_are_refused(options, message):
    with pytest.raises(df.InputError, match=message):
        df.SpikingNet([[1], [1]], **{"threshold": 10, **options})


@pytest.mark.parametrize(
    ("weights", "options", "message"),
    [
        (-40, {"floor": -100}, "potential has reached -120, past its floor of -100"),
        (40, {"readout": "potentials"}, "potential has reached 120, past its threshold of 100"),
        (
            8,
            {"current_decay": 1, "current_limit": 20},
            "current has reached 24, past its current_limit of 20",
        ),
    ],
)
def test_a_strict_net_fails_where_another_clips(weights, options, message, tmp_path):
    df.SpikingNet([[weights]], threshold=100, strict=True, **options).save(tmp_path / "net.npz")
    clipped = df.SpikingNet([[weights]], threshold=100, **options).reference([[1]] * 3)["potentials"]
    with df.compile(df.load(tmp_path / "net.npz")) as brain:
        assert brain.run([[1]] * 2)["potentials"].tolist() == clipped[:2].tolist()
        with pytest.raises(df.RangeError, match=message):
            brain.step([1])


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(10**6, 1)], "1,000,000 neurons and the most is 8,192"),
        ([(1000, 10**9)], "1,000,000,000 inputs"),
        ([(1, 1), (10**6, 10**6)], r"give \(1, 1\)"),
    ],
)
def test_a_huge_net_is_refused_before_its_weights_are_copied(shapes, message):
    with pytest.raises(df.InputError, match=message):
        df.SpikingNet(*(np.broadcast_to(1, shape) for shape in shapes), threshold=1)
