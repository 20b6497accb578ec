"""`run` on tables with text in them."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
from sklearn import compose, impute, linear_model, preprocessing, tree
from sklearn.pipeline import make_pipeline

import doomformer as df

RANDOM = np.random.default_rng(0)
MONSTERS = pd.DataFrame(
    {
        "note": 'seen "twice", at 3; or so',
        "kind": RANDOM.choice(["imp", "lost soul", "NA", "007"], 200),
        "health": np.where(RANDOM.random(200) < 0.2, np.nan, RANDOM.integers(40, 400, 200) / 2),
        "awake": RANDOM.random(200) < 0.5,
    }
)
ORDERS = np.where(
    MONSTERS.kind == "imp",
    "=FIGHT()",
    np.where(MONSTERS.awake & ~(MONSTERS.health < 90), "run, now", "sneak"),
)


@pytest.fixture(scope="module")
def model():
    words, numbers = preprocessing.OneHotEncoder(), impute.SimpleImputer()
    columns = compose.make_column_transformer((words, ["kind"]), (numbers, ["health", "awake"]))
    return make_pipeline(columns, linear_model.LogisticRegression(max_iter=2000)).fit(MONSTERS, ORDERS)


@pytest.fixture(scope="module")
def net(model, tmp_path_factory):
    df.convert(model, MONSTERS).save(path := tmp_path_factory.mktemp("net") / "net.npz")
    return path


@pytest.fixture
def run(command, net, tmp_path):
    def run(text, *options, net=net, status=0):
        (tmp_path / "in.csv").write_text(text)
        return command("run", net, tmp_path / "in.csv", *options, status=status)

    return run


def test_run_prints_writes_and_records_names_and_probabilities(run, model, tmp_path):
    labels = np.append(["sneak"] * 10, ORDERS[10:60])
    text = MONSTERS[:60].assign(order=labels).to_csv()
    printed = run(text, "--label", "Order", "--record", tmp_path / "run.jsonl")
    rows, classes = list(csv.reader(printed.out.splitlines())), model.predict(MONSTERS[:60])
    assert [row[0] for row in rows] == [name.replace("=", "'=") for name in classes]
    chances = np.array([row[1:] for row in rows], float)
    np.testing.assert_allclose(chances, model.predict_proba(MONSTERS[:60]), atol=0.02)
    right = np.sum(classes == labels)
    assert 40 < right < 60
    assert f"accuracy {right / 60:.2%}: {right} right" in printed.err

    kept = list(map(json.loads, (tmp_path / "run.jsonl").read_text().splitlines()[1:]))
    assert [(line["class"], line["outputs"]) for line in kept] == list(
        zip(classes, chances.tolist(), strict=True)
    )
    assert not run(text, "-o", tmp_path / "out.csv").out
    assert (tmp_path / "out.csv").read_text() == 'class,\'=FIGHT(),"run, now",sneak\n' + printed.out
    result = run(text, "--label", 6, "--json").json
    assert (result["classes"], result["correct"]) == (classes.tolist(), right)


@pytest.mark.parametrize(
    "text",
    [
        "kind,health,awake\nlost soul,,True\nNA,50.5,False\n007,120,True",
        "Monsters of E1M1\n\nAWAKE;Kind;Health\nTRUE;Lost Soul ;#N/A\nFALSE;NA;50,5\nTRUE;7;120",
        'note,kind,health,awake\n"two\n\n""lines"" on",lost soul.,?,1\n5\'11",NA,50.5,0\n,007,120,1',
        'x\tlost soul\tNaN\t1\n\t"NA"\t50.5\t0\ny\t007\t120\t1',
    ],
)
def test_text_and_gaps_are_read_as_people_save_them(run, net, text):
    rows = [["", "lost soul", None, True], ["", "NA", 50.5, False], ["", "007", 120, True]]
    assert run(text, "--json").json["outputs"] == df.load(net).predict(rows).tolist()


def test_a_first_row_of_words_is_no_header(run, tmp_path):
    x = np.array([["imp", "awake"], ["imp", "asleep"], ["lost soul", "awake"]])
    model = make_pipeline(preprocessing.OneHotEncoder(), tree.DecisionTreeClassifier()).fit(x, [3, 1, 2])
    df.convert(model, x).save(net := tmp_path / "words.npz")
    for header in "", "kind,state\n":
        assert run(header + "imp,awake\nlost soul,awake", "--json", net=net).json["classes"] == [3, 2]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (
            "imp,50,1,sneak\n\nbaron,50,1,sneak",
            [],
            "line 4: row 1 of the input has 'baron' for feature 'kind'",
        ),
        ("imp,much,1,sneak", [], "line 2, value 2 has 'much'"),
        ("imp,9000,1,sneak", [], "line 2: row 0 has 9000 for feature 'health'"),
        ("imp,50,1,dance", ["--label", "order"], "line 2 has the label 'dance'; the net's classes are"),
        ("imp,50,1,sneak", ["--label", "wish"], "no one column is called 'wish'"),
    ],
)
def test_what_is_wrong_with_a_table_is_named(run, rows, options, message):
    assert message in run(f"kind,health,awake,order\n{rows}", *options, status=1).err


def test_a_category_that_the_model_passes_over_is_pointed_out(run, tmp_path):
    encoder = preprocessing.OneHotEncoder(handle_unknown="ignore")
    model = make_pipeline(encoder, linear_model.Ridge()).fit(MONSTERS[["kind"]], MONSTERS.awake)
    df.convert(model, MONSTERS).save(net := tmp_path / "lenient.npz")
    assert "knows no category 'ipm', and" in run("kind\nimp\nipm", net=net).err


def test_clipping_is_asked_for_and_no_input_is_overwritten(run, tmp_path):
    assert run("kind,health,awake\nNA,9000,1", "--clip").out.startswith('"run, now",')
    assert "is an input" in run("kind,health,awake\nNA,9,1", "-o", tmp_path / "in.csv", status=1).err


def test_labels_for_nets_without_names(run, tmp_path):
    df.Graph(2, [df.Dense([[1, 0], [0, 1]])], (0, 9)).save(larger := tmp_path / "larger.npz")
    for text, label in ("y,a,b\n0,5,1\n1,2,7\n0,1,3", "y"), ("5,1,0\n2,7,1\n1,3,0", 3):
        result = run(text, "--label", label, "--json", net=larger).json
        assert (result["outputs"], result["correct"]) == ([[5, 1], [2, 7], [1, 3]], 2)
    x = RANDOM.random((50, 2))
    df.convert(linear_model.LinearRegression().fit(x, x.sum(1)), x).save(total := tmp_path / "total.npz")
    result = run("a,b,y\n0.5,0.25,3.75", "--label", "y", "--json", net=total).json
    assert result["rms_error"] == pytest.approx(3, abs=0.02)
