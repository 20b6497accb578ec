"""The first things to run."""

import typer

from doomformer.cli.common import AsJson, FilmFile, Opt, Weights, plural, print_json, print_table

commands = typer.Typer()
PANEL = "Getting started"


@commands.command(rich_help_panel=PANEL)
def hello(film: FilmFile = None, opt: Opt = 3, weights: Weights = "auto", as_json: AsJson = False) -> None:
    """Run a 4-6-5-3 network in DOOM and check every value."""
    from doomformer.exhibits.hello import film_hello, say_hello

    result = say_hello(opt, weights)
    if film:
        film_hello(film)
    if as_json:
        return print_json(result)
    print(f"A 4-6-5-3 network as a DOOM level: {result.dolls} dolls and {result.lines:,} lines.\n")
    rows = zip(result.inputs.tolist(), result.outputs.tolist(), result.reference.tolist(), strict=True)
    print_table(
        ["input", "DOOM", "NumPy"], [["".join(f"{v:4}" for v in part) for part in row] for row in rows]
    )
    print(f"\nAll {result.checked} values exact, {plural(result.tics_per_pass, 'tic')} a pass.")
    print(f"The map: {result.wad}")


@commands.command(rich_help_panel=PANEL)
def doctor(as_json: AsJson = False) -> None:
    """Check ViZDoom, Freedoom and the display, and run a probe map."""
    from doomformer.exhibits.doctor import examine

    checks = examine()
    healthy = all(check.ok for check in checks if check.required)
    if as_json:
        print_json({"ok": healthy, "checks": checks})
    else:
        for check in checks:
            print(
                f"{'ok' if check.ok else 'FAIL' if check.required else 'none':5}{check.name:10}{check.detail}"
            )
    raise typer.Exit(0 if healthy else 1)
