"""Transformers that write."""

import secrets
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from doomformer.cli import many
from doomformer.cli.common import AsJson, FilmFile, Opt, Weights, plural, print_json, progress
from doomformer.errors import InputError

commands = typer.Typer()


@commands.command(rich_help_panel="Exhibits")
def demo(
    prompt: Annotated[str, typer.Option(help="How the name begins.")] = "",
    temperature: Annotated[float, typer.Option(help="0 always takes the likeliest letter.")] = 0.7,
    seed: Annotated[int | None, typer.Option(min=0, max=2**31 - 1, help="Default: a new one.")] = None,
    letters: Annotated[int | None, typer.Option(min=1, help="Write at most so many.")] = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME|PATH", help="doomnames (the default), doomnames_modern, xl, or a file."),
    ] = None,
    softmax: Annotated[
        bool, typer.Option("--softmax", help="The default model with softmax attention.")
    ] = False,
    nightmare: Annotated[bool, typer.Option("--nightmare", help="Two layers, trained on all names.")] = False,
    loop: Annotated[
        bool, typer.Option("--loop", help="The dolls feed themselves; Python only watches.")
    ] = False,
    until_eos: Annotated[bool, typer.Option("--until-eos", help="With --loop: stop after one name.")] = False,
    one_map: Annotated[
        bool, typer.Option("--one-map", help="One map or an error. Default: one if it fits.")
    ] = False,
    tiles: many.Tiles = False,
    film: FilmFile = None,
    opt: Opt = 3,
    weights: Weights = "auto",
    as_json: AsJson = False,
) -> None:
    """Stream a level name as a transformer in DOOM writes it, a letter a tic."""
    import doomformer as df
    from doomformer.exhibits import names
    from doomformer.nets.transformer import Transformer

    if (model is not None) + softmax + nightmare > 1:
        raise InputError("give only one of --model, --softmax and --nightmare")
    if tiles and (loop or one_map):
        raise InputError("--loop and --one-map keep to one map; leave out --tiles")
    if until_eos and not loop:
        raise InputError("--until-eos says when --loop stops; add --loop")
    net = Transformer.load(
        model or ("doomnames_softmax" if softmax else "nightmare" if nightmare else "doomnames")
    )
    request = names.Request(
        net, prompt, temperature, secrets.randbelow(10**6) if seed is None else seed, letters, opt, weights
    )

    show = len if as_json else partial(print, end="", flush=True)
    if loop:
        written = names.loop(request, until_eos, show)
    else:
        brain = df.compile(net, opt, weights=weights, mode="map" if one_map else many.mode(tiles))
        written = names.write(request, brain, show)
    if film:
        names.film(request, written, film)
    if as_json:
        return print_json(written)

    known, count = sum(written.in_training), len(written.in_training)
    verdict = "A training name" if known else "Not a training name"
    print(f"\n\n{verdict if count == 1 else f'{known} of {count} are training names'} (seed {written.seed}).")
    print(
        f"{plural(written.tokens, 'token')}, every value exact: {plural(written.maps, 'map')}, "
        f"{plural(written.tics_per_token, 'tic')} a token, {written.tokens_per_second:.1f} tokens a second."
    )
    if loop:
        print(f"Python sent {written.host_writes} writes and {written.host_reads} reads.")


@commands.command(rich_help_panel="Your own net")
def train(
    text: Annotated[Path, typer.Argument(metavar="TEXT.txt", help="UTF-8, one example a line.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="Where to write the model.")
    ],
    steps: Annotated[
        int, typer.Option(min=1, help="In floats. A third as many follow with rounding.")
    ] = 1500,
    layers: Annotated[int, typer.Option(min=1, max=8)] = 1,
    width: Annotated[int, typer.Option(min=2, max=128)] = 32,
    heads: Annotated[int, typer.Option(min=1)] = 4,
    context: Annotated[int | None, typer.Option(min=1, help="Default: the longest line, up to 32.")] = None,
    keep_case: Annotated[bool, typer.Option("--keep-case", help="Do not put the text in capitals.")] = False,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1)] = 0,
    as_json: AsJson = False,
) -> None:
    """Train a character transformer on your own lines of text. Needs the torch extra."""
    from doomformer.exhibits.train import train
    from doomformer.files import check_output

    check_output(output, text)
    result = train(
        text,
        output,
        layers=layers,
        width=width,
        heads=heads,
        context=context,
        steps=steps,
        seed=seed,
        upper=not keep_case,
        progress=lambda rounds: progress(rounds, len(rounds), "Training"),
    )
    if as_json:
        return print_json(result)
    cut = f", {result.cut:,} of them cut to {result.context} characters" * (result.cut > 0)
    scored = f"{result.held_out} held-out lines" if result.held_out else "the training lines"
    print(f"Trained on {plural(result.lines, 'line')}{cut}.")
    print(
        f"Perplexity on {scored}: {result.integer_perplexity:.2f} ({result.float_perplexity:.2f} in floats)."
    )
    print(f"Try it: doomformer demo --model {output}")
