"""What users stored with a release opens in every later one. The files in v1/ are never written again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import doomformer as df
from doomformer.verify.fuzz.cases import load_cases

V1 = Path(__file__).parent / "v1"
KEPT = dict(np.load(V1 / "values.npz"))
"""What that release worked out: "KIND:x" is a batch, and "KIND=NAME" a named value for it."""
KINDS = sorted(path.stem for path in V1.glob("*.npz") if path.stem != "values")


def kept_values(kind):
    return {key.partition("=")[2]: value for key, value in KEPT.items() if key.startswith(f"{kind}=")}


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_file_gives_the_values_that_it_gave(kind, tmp_path):
    df.load(V1 / f"{kind}.npz").save(tmp_path / "again.npz")
    with df.compile(df.load(V1 / f"{kind}.npz")) as brain:
        np.testing.assert_equal(brain.run(KEPT[f"{kind}:x"]), kept_values(kind))
    np.testing.assert_equal(df.load(tmp_path / "again.npz").reference(KEPT[f"{kind}:x"]), kept_values(kind))


def test_a_converted_net_keeps_its_units():
    predicted = df.load(V1 / "converted.npz").predict(KEPT["converted:floats"])
    np.testing.assert_allclose(predicted, KEPT["converted:predicted"], rtol=1e-12)


@pytest.mark.parametrize("kind", sorted(path.stem for path in V1.glob("*.jsonl")))
def test_a_run_goes_on_from_its_record(kind, tmp_path):
    lines = (V1 / f"{kind}.jsonl").read_text().splitlines(keepends=True)
    (record := tmp_path / "run.jsonl").write_text("".join(lines[:6]))
    y = df.run_many(df.load(V1 / f"{kind}.npz"), KEPT[f"{kind}:x"], record=record)
    np.testing.assert_equal(y, KEPT[f"{kind}=y"])
    assert list(map(json.loads, record.read_text().splitlines())) == list(map(json.loads, lines))


def test_a_fuzz_case_draws_the_net_that_it_drew(command, tmp_path):
    cases = load_cases(V1 / "fuzz.json")
    for case in cases:
        _, net, x = case.draw()
        np.testing.assert_equal(x, KEPT[f"fuzz {case.kind}:x"])
        np.testing.assert_equal(net.reference(x)["y"], KEPT[f"fuzz {case.kind}:y"])
    replayed = command("fuzz", "--replay", shutil.copy(V1 / "fuzz.json", tmp_path), "--json").json
    assert replayed["nets"] == len(cases) == 10


def test_an_old_record_of_another_net_is_left_alone(tmp_path):
    weights = np.ones((4, KEPT["mlp:x"].shape[1]))
    other = df.MLP([weights], [[0] * 4], [[1]])
    with pytest.raises(df.InputError, match="results of another net;"):
        df.run_many(other, KEPT["mlp:x"], record=shutil.copy(V1 / "mlp.jsonl", tmp_path))
    assert (tmp_path / "mlp.jsonl").read_bytes() == (V1 / "mlp.jsonl").read_bytes()
