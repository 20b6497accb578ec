"""A report's `exact` follows the checks that were made."""

import json
from dataclasses import replace
from importlib import import_module

import pytest

from doomformer.cli import main
from doomformer.exhibits import mnist
from doomformer.parallel.many import run_batch
from doomformer.runtime.runner import Info


@pytest.fixture(autouse=True)
def third_check_goes_missing(monkeypatch):
    """As if a Brain had handed out its third pass unchecked."""

    def count(info, passes):
        skip = passes >= 3 and "skipped" not in vars(info)
        vars(info).update({"skipped": True, "passes": passes - 1} if skip else {"passes": passes})

    monkeypatch.setattr(Info, "passes", property(lambda info: vars(info)["passes"], count))


@pytest.fixture
def report(monkeypatch, capsys):
    def run(line):
        name, *words = line.split()
        app = None if name == "doomformer" else import_module(name).app
        monkeypatch.setattr("sys.argv", [name, *words, "--json"])
        with pytest.raises(SystemExit):
            main(app)
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize(
    ("line", "run"),
    [
        ("doomformer hello", 5),
        ("doomformer learn xor --steps 8", 8),
        ("doomformer machine multiply 7 9", 338),
        ("demos.flyloop.__main__ --steps 10", 10),
        ("demos.brainlevel.__main__ --decisions 10", "decisions"),
        ("demos.walker.__main__", "decisions"),
        ("doomformer machine subleq --random 1 --cells 3", "steps"),
    ],
)
def test_a_count_leaves_out_the_pass_that_was_not_checked(report, line, run):
    result = report(line)
    assert result["exact"] == result.get(run, run) - 1


@pytest.mark.parametrize(
    "line",
    [
        "doomformer demo --letters 4 --seed 1",
        "doomformer demo --letters 4 --seed 1 --loop",
        "doomformer ask what does iddqd do",
        "doomformer draw --digit 1",
        "doomformer museum verify --no-names",
        "demos.induction --heldout 1",
        "demos.steer --model doomplayer --prompts 1 --controls 1",
    ],
)
def test_a_verdict_is_not_given_on_a_pass_that_was_not_checked(report, line):
    assert "passes were checked" in report(line)["error"]


def test_mnist_gives_the_count_of_its_batch(report, monkeypatch):
    monkeypatch.setattr(mnist, "run_batch", lambda *given: replace(run_batch(*given), exact=1))
    result = report("doomformer mnist --digits 2")
    assert (result["digits"], result["exact"]) == (2, 1)
