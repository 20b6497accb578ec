from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Annotated

import typer

import doomformer as df
from demos.brainlevel.options import Wad
from demos.flyloop import fly, level
from demos.flyloop.flight import Flight, observe
from doomformer.cli import AsJson, FilmFile, FilmSize, Opt, main, print_json, print_table, progress

app = typer.Typer(add_completion=False)
ROUND = len(level.SCENES) * level.SCENE_TICS
CAPTIONS = {"silence": "Nothing stimulates the fly", "demon": "A demon looms in the fly's eyes"}


@app.command()
def flyloop(
    steps: Annotated[int, typer.Option(min=1, max=100_000, metavar="N", help="One a tic.")] = ROUND,
    seed: Annotated[int, typer.Option(min=0, help="Draws the gains of the looming detectors.")] = 0,
    output: Wad = None,
    watch: Annotated[bool, typer.Option("--watch", help="Open a window, at 35 tics a second.")] = False,
    film: FilmFile = None,
    size: FilmSize = "640x360",
    opt: Opt = 3,
    as_json: AsJson = False,
) -> None:
    """668 neurons of a fruit fly walk, turn and groom the marine, and take off when a demon looms."""
    circuit = fly.load(seed)
    world, setup = partial(level.build, circuit), df.window if watch else None
    if output:
        df.compile(circuit.net(for_gzdoom=True), opt, world=partial(world, report=False)).level.save(output)
    with (
        df.compile(circuit.net(), opt, world=world, setup=setup) as brain,
        df.Film(brain, film, size=size) as camera,
    ):
        tics = brain.play() if watch else iter(brain.watch, None)
        tics = _captioned(tics, camera)
        flight = observe(circuit, brain, progress(islice(tics, steps), steps, "Flying"))
    print_json(flight) if as_json else _print(flight)


def _captioned(tics: Iterable[dict[str, df.Ints]], film: df.Film) -> Iterator[dict[str, df.Ints]]:
    for tic, values in enumerate(tics):
        scene = level.SCENES[tic % ROUND // level.SCENE_TICS]
        news = CAPTIONS.get(scene, f"The neurons for the urge to {scene} are stimulated")
        film.caption = f"{news}\n{values['spikes'].sum()} neurons fire"
        yield values


def _print(flight: Flight) -> None:
    print_table(
        ["scene", "spikes", *fly.COMMANDS, "forward", "turned", "rose"],
        [[s.name, s.spikes, *s.commands.values(), s.forward, f"{s.turned}°", s.rose] for s in flight.scenes],
    )
    if (rates := flight.rates).correlation is not None:
        print(
            f"\n{rates.neurons} neurons fired, at {rates.doom_hz:.2f} Hz in DOOM and {rates.float_hz:.2f} Hz "
            f"in the float model; correlation {rates.correlation:.3f}"
        )
    print(
        f"{flight.exact:,} of {flight.steps:,} steps of {flight.neurons} neurons exact, "
        f"{flight.steps_per_second:.0f} a second, {flight.writes} writes by Python"
    )


if __name__ == "__main__":
    main(app, "python -m demos.flyloop")
