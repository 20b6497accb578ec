"""A pretrained language model."""

import secrets
from functools import partial
from typing import Annotated

import typer

from doomformer.cli import many
from doomformer.cli.common import AsJson, Opt, Weights, plural, print_json
from doomformer.cli.convert import Context, given
from doomformer.errors import InputError

commands = typer.Typer()


@commands.command(rich_help_panel="Exhibits", cls=many.WithRay)
def story(
    prompt: Annotated[
        str, typer.Argument(help="How the story begins, or a question for a chat model.")
    ] = "Once upon a time",
    tokens: Annotated[int | None, typer.Option(min=1, help="Write at most so many. Default: 48.")] = None,
    temperature: Annotated[float, typer.Option(help="0 always takes the likeliest token.")] = 0,
    seed: Annotated[int | None, typer.Option(min=0, max=2**31 - 1, help="Default: a new one.")] = None,
    model: Annotated[
        str,
        typer.Option(metavar="NAME|PATH", help="A transformer's .npz, or a Hugging Face name or folder."),
    ] = "stories260k",
    context: Context = None,
    one_map: Annotated[bool, typer.Option("--one-map", help="Run the whole model in one map.")] = False,
    ray: many.Ray = None,
    opt: Opt = 3,
    weights: Weights = "auto",
    as_json: AsJson = False,
) -> None:
    """Stream a story as a pretrained language model in DOOM writes it. By default, a 5-layer Llama."""
    import doomformer as df
    from doomformer.exhibits.names import Request
    from doomformer.exhibits.story import prepare, tell
    from doomformer.runtime.pretrained import is_pretrained, pretrained

    if one_map and ray:
        raise InputError("one map runs on one machine; leave out --one-map or --ray")
    pool, seed = many.pool(None, ray), secrets.randbelow(10**6) if seed is None else seed
    if is_pretrained(model):
        net = pretrained(model, runs_here=not pool.address, **given(context=context))
    elif context:
        raise InputError(f"{model} is converted already, and its context is fixed; leave out --context")
    else:
        net = df.Transformer.load(model)
    request = prepare(Request(net, prompt, temperature, seed, tokens, opt, weights))
    if ray:
        brain = df.spread(net, pool.address, opt, weights=weights)
    else:
        brain = df.compile(net, opt, weights=weights, mode="map" if one_map else "auto")
    if as_json:
        return print_json(tell(request, brain, len))
    told = tell(request, brain, partial(print, end="", flush=True))
    print(
        f"\n\n{plural(told.tokens, 'token')}, every value exact: {plural(told.maps, 'map')}, "
        f"{told.seconds_per_token:.2f} s a token{f' (seed {seed})' * (temperature > 0)}."
    )
