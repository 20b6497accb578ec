"""A two-layer transformer does induction in DOOM, beside tables that cannot."""

import time
from typing import Annotated

import numpy as np
import typer

import doomformer as df
from demos.induction_task import draw, ngram_accuracy, spell
from doomformer.cli import AsJson, Opt, all_exact, main, plural, print_json, print_table, progress

SHOWN = 5
TABLE_EXAMPLES = 50_000
TABLE_TESTS = 10_000
app = typer.Typer(add_completion=False)


@app.command(help=__doc__)
def induction(
    heldout: Annotated[int, typer.Option(min=1, max=100_000, help="Sequences to run in DOOM.")] = 25,
    seed: Annotated[int, typer.Option(min=0, help="Which held-out sequences.")] = 0,
    opt: Opt = 3,
    as_json: AsJson = False,
) -> None:
    net, problems, start = df.Transformer.load("induction"), draw(heldout, "heldout", seed), time.monotonic()
    with df.compile(net, opt) as brain:
        runs = progress(problems.sequences, heldout, "Running")
        answers = np.array([brain(net.inputs(tokens))[-1].argmax() for tokens in runs])
    seconds, correct = time.monotonic() - start, int((answers == problems.answers).sum())
    exact = all_exact(brain.info.passes, problems.sequences.size)
    tables = draw(TABLE_EXAMPLES, "training"), draw(TABLE_TESTS, "heldout", seed)
    accuracy = {
        "transformer": correct / heldout,
        "bigram": ngram_accuracy(2, *tables),
        "4-gram": ngram_accuracy(4, *tables),
    }
    if as_json:
        pace = {"maps": brain.info.maps, "tics_per_token": brain.info.tics, "seconds": seconds}
        return print_json(
            {"heldout": heldout, "correct": correct, "exact": exact, "accuracy": accuracy} | pace
        )

    for tokens, wanted, given in zip(*problems, answers[:SHOWN], strict=False):
        print(f"{spell(tokens)} -> {spell(given)}" + f", not {spell(wanted)}" * int(given != wanted))
    print()
    counts = f"{heldout:,} in DOOM", *[f"{TABLE_TESTS:,}"] * 2
    rows = zip(accuracy, map("{:.2%}".format, accuracy.values()), counts, strict=True)
    print_table(["", "right", "held-out sequences"], rows)
    print(f"\nEvery value exact, {plural(brain.info.tics, 'tic')} a token, {seconds:.1f} s")


if __name__ == "__main__":
    main(app, "python -m demos.induction")
