"""Looking for compiler bugs."""

import secrets
import time
from pathlib import Path
from typing import Annotated

import typer

from doomformer.cli.common import AsJson, Weights, plural, print_json, print_table, progress

commands = typer.Typer()


@commands.command(rich_help_panel="Proof")
def fuzz(
    nets: Annotated[int, typer.Option(min=1, metavar="N", help="How many random nets to run.")] = 40,
    seed: Annotated[int | None, typer.Option(min=0, help="Default: a fresh one, which is printed.")] = None,
    kind: Annotated[str | None, typer.Option(help="Only this kind of net, such as mlp or circuit.")] = None,
    edge: Annotated[bool, typer.Option("--edge", help="Nets at the compiler's limits. Slower.")] = False,
    opt: Annotated[int | None, typer.Option(min=0, max=3, help="Default: each in turn.")] = None,
    weights: Weights = None,
    plant: Annotated[bool, typer.Option("--plant", help="Plant a compiler bug, to see it found.")] = False,
    bug: Annotated[
        str | None,
        typer.Option(
            help="Plant this one: thresholds, conveyors, conveyor-limits, shared-lines or shared-tids."
        ),
    ] = None,
    tiles: Annotated[bool, typer.Option("--tiles", help="Cut the nets into several maps.")] = False,
    workers: Annotated[int, typer.Option(min=1, max=256, metavar="N", help="Processes to share them.")] = 1,
    replay: Annotated[Path | None, typer.Option(metavar="FILE", help="Run a saved failure again.")] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where a failure goes. Default: fuzz-SEED-NET.json.")
    ] = None,
    mutate: Annotated[
        bool,
        typer.Option("--mutate", help="Test the checkers instead, on every single edit of two small maps."),
    ] = False,
    edits: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="With --mutate: only a sample.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run random nets in DOOM and compare every doll and value. A failure is shrunk and saved."""
    from doomformer.files import check_output
    from doomformer.verify.fuzz import campaign
    from doomformer.verify.fuzz.cases import load_cases, save_cases

    if mutate:
        return _mutate(edits, seed or 0, as_json)
    started = time.perf_counter()
    if save:
        check_output(save)
    if replay:
        cases = load_cases(replay)
        seed, tally = cases[0].seed, campaign.run_cases(cases)
    else:
        seed = secrets.randbelow(10**9) if seed is None else seed
        typer.echo(f"seed {seed}", err=True)
        bug = bug or ("thresholds" if plant else None)
        planned = campaign.plan_cases(nets, seed, kind, opt, edge, bug, tiles, weights)
        batch = min(campaign.BATCH, -(-nets // workers))
        tally = campaign.fuzz(progress(planned, nets, "Fuzzing"), workers, batch)
    saved = None
    for failure in tally.failures:
        first = failure.cases[0]
        how = f"{first.kind}, opt {first.opt}, on {first.weights}"
        typer.echo(f"net {first.index} ({how}): {failure.error}", err=True)
        if not (saved := replay):
            save_cases(saved := save or Path(f"fuzz-{seed}-{first.index}.json"), failure.cases, failure.error)
            typer.echo(f"Shrunk and saved. Run it again: doomformer fuzz --replay {saved}", err=True)

    refused, seconds = sum(failure.refused for failure in tally.failures), time.perf_counter() - started
    mismatches = len(tally.failures) - refused
    if as_json:
        verdict = {"mismatches": mismatches, "refused": refused, "saved": saved}
        print_json({**vars(tally), **verdict, "seed": seed, "seconds": seconds})
    else:
        kinds = ", ".join(f"{count:,} {name}" for name, count in tally.kinds.items()) or "none"
        print(
            f"{plural(tally.nets, 'net')} exact ({kinds}): {tally.passes:,} passes, {tally.values:,} values."
        )
        print(
            f"Mismatches: {mismatches}. Refused: {refused}. {plural(tally.games, 'game')}, {seconds:.1f} s."
        )
    raise typer.Exit(1 if tally.failures else 0)


def _mutate(count: int | None, seed: int, as_json: bool) -> None:
    from doomformer.verify.mutation import mutate

    result = mutate(count, seed, lambda edits: progress(edits, len(edits), "Mutating"))
    if as_json:
        print_json(result)
    else:
        rows = [[f"caught by {judge}", count] for judge, count in result.caught.items()]
        rows += [[f"harmless: {reason}", count] for reason, count in result.harmless.most_common()]
        print_table(
            [plural(result.edits, "single edit"), ""], [*rows, ["unexplained", len(result.survivors)]]
        )
        for survivor in result.survivors:
            print(f"  {survivor}")
    raise typer.Exit(1 if result.survivors else 0)
