"""Steer a model along a probe's direction, against controls, with every run in DOOM."""

import time
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np
import typer
from scipy.special import logsumexp, softmax

import doomformer as df
from demos.brainlevel import steering
from demos.brainlevel.lives import Show
from demos.brainlevel.options import Watch
from doomformer import Ints, interpret
from doomformer.cli import AsJson, FilmFile, Opt, all_exact, main, print_json, print_table, ticker

PROBED = 200
app = typer.Typer(add_completion=False)


class Study(NamedTuple):
    """The first PROBED prompts fit the probe, and the later ones are steered."""

    net: df.Net
    site: str
    prompts: list[Any]
    labels: list[bool]
    concept: str
    measure: Callable[[Ints], float]
    measured: str


def vowels(count: int, seed: int) -> Study:
    """The starts of names that the model wrote, labelled by whether it went on with a vowel."""
    net, rng = df.Transformer.load("doomnames"), np.random.default_rng(seed)
    assert net.vocabulary
    is_vowel = np.isin(np.char.upper(net.vocabulary.pieces), list("AEIOU"))
    labelled: dict[tuple[int, ...], bool] = {}
    while len(labelled) < count:
        name = [net.vocabulary.start]
        while len(name) <= net.context and (len(name) == 1 or name[-1] != net.vocabulary.end):
            chances = softmax(net.logits(name)[-1] * net.logit_step)
            token = int(rng.choice(net.tokens, p=chances))
            labelled.setdefault(tuple(name), bool(is_vowel[token]))
            name.append(token)

    def vowel_odds(logits: Ints) -> float:
        nats = logits * net.logit_step
        return float(logsumexp(nats[is_vowel]) - logsumexp(nats[~is_vowel]))

    prompts = list(labelled)
    prompts = [prompts[index] for index in rng.permutation(len(prompts))[:count]]
    prompts[:PROBED] = sorted(prompts[:PROBED])  # neighbours share their first passes
    labels = [labelled[prompt] for prompt in prompts]
    return Study(
        net, "L0.mid", prompts, labels, "the next letter is a vowel", vowel_odds, "log-odds of a vowel"
    )


def sides(count: int, seed: int) -> Study:
    """What the marine might sense, labelled by whether the demon is to his left."""
    net = df.Transformer.load("doomplayer")

    def left_odds(logits: Ints) -> float:
        nats = logits * net.logit_step
        return float(logsumexp(nats[steering.LEFTS]) - logsumexp(nats[steering.RIGHTS]))

    scenes = steering.scenes(count, net.context, seed)
    return Study(net, "L0.mid", *scenes, "the demon is to his left", left_odds, "log-odds of turning left")


STUDIES = {"doomnames": vowels, "doomplayer": sides}


def written(
    net: df.Net, probe: interpret.Probe, strength: float, seed: int, opt: int
) -> dict[float, list[str]]:
    """What a model of text writes when it is pushed at every position."""
    if not isinstance(net, df.Transformer) or net.vocabulary is None:
        return {}
    with df.compile(net, opt) as brain:

        def write(push: float, draw: int) -> str:
            steered = df.intervene.add(probe.place, probe.push(push))
            return str(brain.generate("", temperature=0.7, seed=seed + draw, interventions=steered))

        return {push: [write(push, draw) for draw in range(3)] for push in (-strength, 0, strength)}


def lived(
    study: Study, probe: interpret.Probe, strength: float, seed: int, opt: int, show: Show
) -> list[steering.Life]:
    """How the marine fights when he is pushed in every tic. Only the last life is shown."""
    return [
        steering.pushed_life(study.net, study.site, push, probe.push(push), seed, opt, seen)
        for push, seen in ((-strength, Show()), (0, Show()), (strength, show))
    ]


@app.command(help=__doc__)
def steer(
    model: Annotated[str, typer.Option(help=f"One of: {', '.join(STUDIES)}.")] = "doomnames",
    strength: Annotated[
        float, typer.Option(min=0.01, max=2, help="The push, as a share of the site's own spread.")
    ] = 0.5,
    prompts: Annotated[int, typer.Option(min=1, max=500, help="Prompts to steer.")] = 8,
    controls: Annotated[int, typer.Option(min=1, max=1_000, help="Directions of each kind.")] = 19,
    seed: Annotated[int, typer.Option(min=0, max=10**9, help="For the prompts and the controls.")] = 0,
    watch: Watch = False,
    film: FilmFile = None,
    opt: Opt = 3,
    as_json: AsJson = False,
) -> None:
    if model not in STUDIES:
        raise df.InputError(f"there is no study of {model!r}; choose from {', '.join(STUDIES)}")
    plays = STUDIES[model] is sides
    if (watch or film) and not plays:
        raise df.InputError(f"{model} has no game to show; --watch and --film need --model doomplayer")
    start = time.monotonic()
    study = STUDIES[model](PROBED + prompts, seed)
    with interpret.Lab(study.net, opt=opt) as lab, ticker("Steering") as lab.after_run:
        lab.open(study.site)  # so that one game runs every pass
        probe = interpret.fit_probe(lab, study.prompts[:PROBED], study.labels[:PROBED], study.site)
        results = [
            interpret.steer(lab, study.prompts[PROBED:], probe, study.measure, push, controls, seed)
            for push in (strength, -strength)
        ]
        exact = all_exact(lab.brain.info.passes, lab.passes)
    texts = written(study.net, probe, strength, seed, opt)
    lives = lived(study, probe, strength, seed, opt, Show(watch, film, "Pushed to the left")) if plays else []
    seconds = time.monotonic() - start
    if as_json:
        totals = {"lives": lives, "patched_runs": lab.patched_runs, "exact": exact, "seconds": seconds}
        return print_json(
            {"site": study.site, "probe_accuracy": probe.accuracy, "steering": results, "texts": texts}
            | totals
        )

    print(f"Probe at {study.site} for '{study.concept}': {probe.accuracy:.0%} right, where chance is 50%.")
    print(f"Change in the {study.measured}, as a mean over {prompts} other prompts:\n")
    print_table(
        ["controls", "strength", "probe", "least control", "most control", "p"],
        (
            [kind, *map("{:+.2f}".format, (result.strength, effect.change, *ends)), f"{effect.p_value:.2f}"]
            for result in results
            for kind, effect in result.effects.items()
            for ends in [(effect.controls.min(), effect.controls.max())]
        ),
    )
    for push, lines in texts.items():
        print(f"\nAt {push:+.2f} throughout, it writes: {', '.join(lines)}", end="")
    for life in lives:
        turns = f"{life.leftward:.0%} of his turns go left"
        print(f"\nAt {life.push:+.2f} for a life, {turns} and he kills {life.kills}", end="")
    print(f"\n\n{lab.patched_runs:,} patched runs in DOOM, all exact, {seconds:.0f} s")


if __name__ == "__main__":
    main(app, "python -m demos.steer")
