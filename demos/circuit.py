"""Find the induction model's circuit by activation patching, with every patched run in DOOM."""

import time
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import doomformer as df
from demos.induction_task import LENGTH, draw
from doomformer import interpret
from doomformer.cli import AsJson, Opt, all_exact, main, print_json, print_table, ticker

ROLES = ["·", "·", "A→C", "B", "·", "C→A", "D", "·", "·", "A"]
FIRST, SECOND = 2, 5
SITES = "x0", "L0.z", "x1", "L1.k", "L1.v", "L1.z", "x2"
app = typer.Typer(add_completion=False)


def contrasts(count: int, seed: int) -> list[interpret.Contrast]:
    """Clean: · · A B · C D · · A, which gives B. Corrupt: the first A and the C swapped, which gives D."""
    pairs = []
    for clean in draw(40 * count + 100, "heldout", seed).sequences:
        if clean[FIRST] == clean[-1] and len(set(clean[[FIRST + 1, SECOND, SECOND + 1]])) == 3:
            corrupt = clean.copy()
            corrupt[[FIRST, SECOND]] = clean[[SECOND, FIRST]]
            pairs.append(interpret.Contrast(clean, corrupt))
    return pairs[:count]


@app.command(help=__doc__)
def circuit(
    contexts: Annotated[
        int, typer.Option(min=1, max=1_000, help="Pairs of a clean and a corrupt prompt.")
    ] = 5,
    seed: Annotated[int, typer.Option(min=0, help="Which held-out sequences.")] = 0,
    heat_map: Annotated[Path | None, typer.Option(metavar="OUT.png", help="Draw the sweep.")] = None,
    opt: Opt = 3,
    as_json: AsJson = False,
) -> None:
    if heat_map:
        interpret.check_picture(heat_map)
    net, pairs, start = df.Transformer.load("induction"), contrasts(contexts, seed), time.monotonic()
    places = interpret.components(net, *SITES, heads=True, positions=range(LENGTH))
    heads = interpret.components(net, "L*.z", heads=True)
    with interpret.Lab(net, opt=opt) as lab, ticker("Patching") as lab.after_run:
        lab.open(map(df.intervene.zero, [*places, *heads]))  # so that one game runs every pass
        by_position = interpret.sweep(lab, pairs, places)
        by_head = interpret.sweep(lab, pairs, heads, ablate=True)
        found = interpret.find_circuit(lab, pairs, heads, baseline="mean")
        exact = all_exact(lab.brain.info.passes, lab.passes)
    seconds = time.monotonic() - start
    if heat_map:
        by_position.heat_map(heat_map, "Where the induction model keeps its answer", ROLES)
    if as_json:
        rows = [
            {
                "place": str(patch.place),
                "mean": patch.mean,
                "recovery": patch.recovery,
                "verdict": patch.verdict,
            }
            for patch in by_position.patches + by_head.patches
        ]
        circuits = [list(map(str, circuit)) for circuit in found.circuits]
        totals = {"patched_runs": lab.patched_runs, "exact": exact, "seconds": seconds}
        return print_json({"circuits": circuits, "patches": rows} | totals)

    print("Mean recovery of the answer B, by place and position. * overwrites all that it is read from.\n")
    grid = np.array(by_position.patches).reshape(-1, LENGTH)
    print_table(["", *ROLES], ([str(row[0].place).partition("@")[0], *map(_cell, row)] for row in grid))
    print(f"\nWhole heads:\n{by_head}\n\nCircuit, with the other heads at their means:\n{found}\n")
    print(f"{lab.patched_runs:,} patched runs in DOOM, all exact, {seconds:.0f} s")


def _cell(patch: interpret.Patch) -> str:
    if patch.trivial.all():
        return "*"
    return f"{'·' if abs(patch.mean) < 0.05 else f'{patch.mean:.2f}':>5}"


if __name__ == "__main__":
    main(app, "python -m demos.circuit")
