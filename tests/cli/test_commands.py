import subprocess
import sys

import numpy as np
import pytest
import typer
from corpus import xor
from editing import edited

import doomformer as df
from doomformer.cli import application


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    xor().save("xor.npz")
    (tmp_path / "inputs.csv").write_text("a;b\n0;0\n0;1\n\n1;1\n")
    return tmp_path


@pytest.mark.parametrize(("opt", "tics"), [(0, 4), (3, 1)])
def test_hello(command, opt, tics):
    result = command("hello", "--opt", opt, "--json").json
    assert result["outputs"] == result["reference"]
    assert (result["exact"], result["tics_per_pass"]) == (5, tics)


def test_doctor_fails_when_the_probe_does(command, monkeypatch):
    assert command("doctor", "--json").json["ok"]
    monkeypatch.setattr("doomformer.backend.boot._SPEED", 5.0)
    assert "FAIL probe" in command("doctor", status=1).out


def test_run_reads_csv_and_npy(command, folder):
    np.save("inputs.npy", [[0, 0], [0, 1], [1, 1]])
    assert command("run", "xor.npz", "inputs.csv").out == "0\n1\n0\n"
    result = command("run", "xor.npz", "inputs.npy", "--json").json
    assert (result["outputs"], result["exact"]) == ([[0], [1], [0]], 3)


def test_run_takes_a_built_map_as_it_is(command, folder):
    assert command("build", "xor.npz", "-o", "my map.wad", "--json").json["dolls"] > 5
    assert command("run", "xor.npz", "inputs.csv", "--wad", "my map.wad", "--json").json["exact"] == 3
    wad = edited(df.compile(df.load("xor.npz")).wad, folder, {b"special=72;": b"special=0;"}, count=1)
    failure = command("run", "xor.npz", "inputs.csv", "--wad", wad, "--json", status=1)
    assert "differ on input 2" in failure.err
    assert failure.json["mismatches"][0] == {"name": "z1[0]", "doom": 1, "reference": 2}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "nothing.npz", "inputs.csv"], "there is no file nothing.npz"),
        (["run", "inputs.csv", "xor.npz"], "not a model file"),
        (["run", "xor.npz", "inputs.csv", "--wad", "xor.npz"], "not a WAD"),
        (["build", "xor.npz", "-o", "xor.npz"], "is an input of this command"),
        (["build", "xor.npz", "-o", "no/such/folder.wad"], "cannot write"),
        (["mnist", "--all", "--digits", "3"], "only one of"),
    ],
)
def test_bad_input_is_one_message(command, folder, arguments, message):
    assert message in command(*arguments, status=1).err
    assert sorted(path.name for path in folder.iterdir()) == ["inputs.csv", "xor.npz"]


@pytest.mark.parametrize("line", ["run", "build mnist", "hello --opt 9"])
def test_a_missing_or_wrong_option_shows_the_usage(command, line):
    assert "Usage" in command(*line.split(), status=2).err


def test_help_imports_nothing_heavy():
    probe = "import sys, doomformer.cli as cli; cli.application(); print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True)
    assert not {"numpy", "scipy", "vizdoom", "torch"} & set(imported.stdout.split())


def test_every_command_with_opt_has_weights(command):
    def commands(group):
        for own in getattr(group, "commands", {}).values():
            yield own
            yield from commands(own)

    options = [
        {option.name for option in own.params} for own in commands(typer.main.get_command(application()))
    ]
    assert all("weights" in own for own in options if "opt" in own)
    tics = [
        command("mnist", "--weights", way, "--json").json["tics_per_pass"] for way in ("auto", "conveyors")
    ]
    assert tics == [1, 3]


def test_bench_measures_a_whole_model(command):
    rows = command("bench", "models", "doomnames", "hello", "--passes", 2, "--json").json["results"]
    assert [row["maps"] for row in rows] == [1, 1] and rows[0]["lines"] > rows[1]["lines"] > 0
    assert all(row["memory_bytes"] > 2e7 and row["times_numpy"] > 1 for row in rows)
