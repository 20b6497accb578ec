"""Checking that DOOM does the computing, and that a map is what it claims to be."""

import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from doomformer.cli.common import AsJson, Weights, plural, print_json, progress
from doomformer.errors import InputError

if TYPE_CHECKING:
    from doomformer.nets.net import Net

commands = typer.Typer()
PANEL = "Proof"
SHOWN = 20

NetOption = Annotated[
    str | None, typer.Option("--net", metavar="NET", help="A .npz, a shipped model, hello or museum.")
]
AnyOpt = Annotated[
    int | None, typer.Option(min=0, max=3, help="Default: 3, or for a WAD the one that fits it best.")
]


@commands.command(rich_help_panel=PANEL)
def verify(
    model: Annotated[
        str | None, typer.Argument(metavar="[NET]", help="A small net without state. Default: hello's.")
    ] = None,
    extract: Annotated[
        Path | None,
        typer.Option(metavar="MAP.wad", help="Read this map's circuit and compare it with --net."),
    ] = None,
    net: NetOption = None,
    hold: Annotated[
        list[str] | None,
        typer.Option(metavar="INPUT=VALUE", help="With --extract: show what holding an input changes."),
    ] = None,
    lane_sweep: Annotated[
        bool, typer.Option("--lane-sweep", help="Every position of the longest lane, both ways.")
    ] = False,
    soak: Annotated[
        int | None, typer.Option(min=10, metavar="N", help="N passes in one game, watching its memory.")
    ] = None,
    opt: AnyOpt = None,
    weights: Weights = None,
    as_json: AsJson = False,
) -> None:
    """Run every class of a net's inputs in DOOM, or read a map's circuit back without DOOM."""
    from doomformer.verify import exhaustive

    if bool(extract) + lane_sweep + bool(soak) > 1 or ((lane_sweep or soak) and (model or net)):
        raise InputError("give only one of a net, --extract with its net, --lane-sweep and --soak")
    if (model and net) or (hold and not extract):
        raise InputError("name the net once, and give --hold only with --extract")
    name, level = model or net, 3 if opt is None else opt
    if extract:
        if not name:
            raise InputError("--extract compares a map with its net; name that with --net")
        return _extract(extract, name, opt, weights, hold or [], as_json)
    if soak:
        return _soak(soak, level, weights or "auto", as_json)
    track = partial(progress, what="Verifying")
    if lane_sweep:
        result = exhaustive.sweep_lane(level, track, weights=weights or "auto")
    else:
        result = exhaustive.verify_every_input(_load(name or "hello"), level, track, weights or "auto")
    if as_json:
        return print_json({**vars(result), "mismatches": 0})
    what = "positions of the longest lane" if lane_sweep else "classes of input"
    print(f"All {result.classes:,} {what} are exact, there and back: {result.coverage.passes:,} passes.")
    print(result.coverage)


def _extract(wad: Path, name: str, opt: int | None, weights: Weights, hold: list[str], as_json: bool) -> None:
    from doomformer.verify.extraction import extract

    try:
        held = {key.strip(): int(value) for key, _, value in (text.partition("=") for text in hold)}
    except ValueError:
        raise InputError("--hold takes an input and a whole number, such as mutate=1") from None
    result = extract(wad, _load(name), opt, held, weights)
    if as_json:
        print_json({"same": result.same, **vars(result)})
    else:
        circuit = f"{plural(result.dolls, 'doll')}, {plural(result.steps, 'step')}"
        circuit += f", {plural(result.conveyors, 'conveyor')}" * bool(result.conveyors)
        print(f"Read {circuit} and {plural(result.scripts, 'script')} from {wad}.")
        how = f"at opt {result.opt}" + f", with --weights {result.weights}" * (result.weights != "lines")
        print(f"The map {'is' if result.same else 'is NOT'} the circuit of {name} {how}.")
        if result.same:
            print("Its scripts move no doll but an input.")
        _list("", [*result.differences, *result.findings])
        if held:
            _list(f"With {', '.join(hold)}:", result.held or ["no weight changes"])
        _list("Not checked:", result.unchecked)
    raise typer.Exit(0 if result.same else 1)


def _soak(passes: int, opt: int, weights: Weights, as_json: bool) -> None:
    from doomformer.verify.soak import soak

    result = soak(
        passes, opt, weights=weights, track=lambda stretches: progress(stretches, len(stretches), "Soaking")
    )
    if as_json:
        print_json({**vars(result), "flat": result.flat, "mismatches": 0})
    else:
        print(
            f"{result.passes:,} passes and {result.values:,} values exact, in {plural(result.games, 'game')}."
        )
        for name, series in (("The engine", result.engine_mb), ("Python", result.python_mb)):
            print(f"{name}: at most {series[0]} MB in the first tenth of them, and {max(series)} MB in any.")
        print("Memory stays bounded." if result.flat else "Memory GROWS.")
    raise typer.Exit(0 if result.flat else 1)


@commands.command(rich_help_panel=PANEL)
def lint(
    wad: Annotated[
        Path | None, typer.Argument(metavar="[MAP.wad]", help="Default: the map of --net.")
    ] = None,
    net: NetOption = None,
    fuzz: Annotated[
        bool, typer.Option("--fuzz", help="Compare lint's verdicts with DOOM's, on damaged maps.")
    ] = False,
    maps: Annotated[int, typer.Option(min=1, metavar="N", help="With --fuzz: how many.")] = 100,
    seed: Annotated[int, typer.Option(min=0, help="With --fuzz: which.")] = 0,
    opt: AnyOpt = None,
    weights: Weights = None,
    as_json: AsJson = False,
) -> None:
    """Check a map's contract without running it: spawn order, line pairs, lanes, TIDs, seals and limits."""
    import doomformer as df
    from doomformer.verify import lint as linter

    if fuzz == bool(wad or net):
        raise InputError("give a map, --net or both; or else --fuzz alone")
    if fuzz:
        return _fuzz_lint(maps, seed, as_json)
    model = _load(net) if net else None
    with tempfile.TemporaryDirectory() as folder:
        if wad is None:
            assert model
            opt, wad = 3 if opt is None else opt, Path(folder, "net.wad")
            weights = weights or "auto"
            df.compile(model, opt, weights=weights, mode="map").level.save(wad)
        result = linter.lint(wad, model, opt, weights)
    if as_json:
        print_json({"ok": not result.findings, **vars(result)})
    else:
        size = f"{plural(result.dolls, 'doll')}, {plural(result.lines, 'line')}"
        print(f"{size}: the map {'BREAKS' if result.findings else 'keeps'} its contract.")
        _list("", result.findings)
        _list("In other ports:", result.ports)
        _list("Not checked:", result.unchecked)
    raise typer.Exit(1 if result.findings else 0)


def _fuzz_lint(maps: int, seed: int, as_json: bool) -> None:
    from doomformer.verify.mutation import fuzz_lint

    result = fuzz_lint(maps, seed, lambda edits: progress(edits, len(edits), "Damaging"))
    if as_json:
        print_json(result)
    else:
        print(
            f"Of {plural(result.maps, 'damaged map')}, lint and DOOM both refuse {result.broken:,}", end=" "
        )
        print(f"and both take {result.sound:,}. Lint alone refuses {result.stricter:,}.")
        print(f"False negatives: {len(result.false_negatives)}.")
        _list("", result.false_negatives)
    raise typer.Exit(1 if result.false_negatives else 0)


@commands.command(rich_help_panel=PANEL)
def facts(
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write each probe's map to this folder.")
    ] = None,
    port: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Run the maps in this engine, such as GZDoom.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Probe each behaviour of the engine that the compiler relies on or works around."""
    from doomformer.verify.facts import run

    probes = run.all_probes()
    if export:
        run.export(probes, export)
    rows = [run.try_probe(probe, port) for probe in progress(probes, len(probes), "Probing")]
    failed = sum(row.verdict == "FAIL" for row in rows)
    if as_json:
        print_json({"engine": run.engine_name(port), "failed": failed, "facts": rows})
    else:
        width = max(len(row.name) for row in rows)
        for row in rows:
            print(f"{row.verdict}  {row.name:{width}}  {row.claim}")
            if row.verdict == "FAIL":
                print(f"      expected {row.expected}, saw {row.seen}")
        passed = sum(row.verdict == "PASS" for row in rows)
        print(f"\n{run.engine_name(port)}: {passed} of {passed + failed} facts hold.")
    raise typer.Exit(1 if failed else 0)


def _load(name: str) -> "Net":
    from doomformer.exhibits.named import load_named

    return load_named(name)


def _list(heading: str, items: Iterable[object]) -> None:
    rows = [f"  {item}" for item in items]
    if len(rows) > SHOWN:
        rows[SHOWN:] = [f"  and {len(rows) - SHOWN:,} more: see --json"]
    if rows:
        print("\n".join([heading, *rows]).lstrip("\n"))
