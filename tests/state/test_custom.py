import numpy as np
import pytest

import doomformer as df
from doomformer.nets import archive


def odometer():
    circuit = df.Circuit()
    total = circuit.register("total", (), 0, 9, initial=4) + circuit.input("step", (), 0, 3)
    circuit.assign("total", circuit.name("y", df.ops.remainder(total, 10)))
    circuit.name("carry", df.ops.at_least(total, 10))
    return circuit


def twin_modulo(modulus):
    def twin(inputs, registers):
        registers["total"] = (registers["total"] + inputs["step"]) % modulus
        return {"y": registers["total"]}

    return twin


def test_a_circuit_compiles_as_it_is_and_starts_again_after_a_reset():
    circuit = odometer()
    with df.compile(circuit) as brain:
        circuit.name("late", circuit.input("late", 1, 0, 1))
        assert brain([[3], [3], [1]]).tolist() == [7, 0, 1]
        brain.reset()
        assert brain.step([1]) == {"y": 5, "carry": 0}


def test_a_twin_that_disagrees_is_a_mismatch_at_that_step(tmp_path):
    df.CircuitNet(odometer(), twin_modulo(10)).save(tmp_path / "net.npz")
    net = df.load(tmp_path / "net.npz").with_twin(twin_modulo(11))
    with df.compile(net) as brain, pytest.raises(df.MismatchError) as caught:
        brain([[3], [2], [1], [0]])
    assert (caught.value.index, caught.value.mismatches) == (2, [("y", 0, 10)])


def test_coasting_reads_nothing_and_the_next_read_is_checked():
    with df.compile(odometer()) as brain:
        brain([3])
        with df.ReadoutOnly(brain) as spectator:
            spectator.coast(100)
            assert spectator.watch()["y"] == (4 + 3 * 102) % 10
            assert (spectator.reads, spectator.writes) == (1, 0)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: df.compile(df.Circuit()), "no output"),
        (lambda: df.CircuitNet(odometer()).check([4]), r"has 4 at \[0\].*from 0 to 3"),
        (lambda: df.CircuitNet(odometer(), lambda *_: 3).reference([0]), "return a dict"),
        (lambda: df.CircuitNet(odometer(), lambda *_: {"z": 3}).reference([0]), "names only y, carry"),
        (lambda: df.CircuitNet(odometer(), lambda *_: {"y": [3]}).reference([0]), r"shape \(1,\)"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(df.InputError, match=message):
        mistake()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda fields: fields.update(lo=fields["lo"][1:]), "differ in shape"),
        (lambda fields: fields["steps"][0].fill(99), "does not have"),
        (lambda fields: fields.update(hi=fields["hi"] + 10**9), "lanes"),
        (lambda fields: fields["steps"][0].fill(2), "to itself"),
    ],
)
def test_a_damaged_circuit_file_is_refused(damage, message, tmp_path):
    fields = dict(df.CircuitNet(odometer()).fields())
    fields["steps"] = [np.copy(column) for column in fields["steps"]]
    damage(fields)
    archive.write(tmp_path / "net.npz", "circuit", fields)
    with pytest.raises(df.InputError, match=message):
        df.load(tmp_path / "net.npz")
