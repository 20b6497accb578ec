"""Activation patching: which parts of a clean run bring its answer back in a corrupted one?"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product, repeat
from typing import NamedTuple

import numpy as np

from doomformer.arrays import Bools, Floats, Ints
from doomformer.errors import InputError
from doomformer.files import PathLike
from doomformer.interpret.lab import Lab, Prompt, margin
from doomformer.nets.graph_net import GraphNet
from doomformer.nets.net import Net, Values
from doomformer.nets.patching.interventions import Intervention, place, set_to, zero
from doomformer.nets.patching.sites import Place, matching, patchable

NOTICEABLE = 0.1
"""A recovery nearer to 0 than this is read as none."""


class Contrast(NamedTuple):
    """One context: two prompts of one length, to which the net gives different answers."""

    clean: Prompt
    corrupt: Prompt


@dataclass(frozen=True, eq=False)
class Patch:
    """What patching one place did. Each array has an entry a context."""

    place: Place
    recovery: Floats
    """Of the gap between the two answers' scores: 0 as in the corrupt run, 1 as in the clean one."""
    trivial: Bools
    """Whether the patch overwrote everything that the answer is read from, which proves nothing."""
    survives: Bools | None = None
    """Whether the clean answer still wins with the place mean-ablated."""

    @property
    def mean(self) -> float:
        return float(self.recovery.mean())

    @property
    def verdict(self) -> str:
        helps, hurts = (self.recovery > NOTICEABLE).sum(), (self.recovery < -NOTICEABLE).sum()
        if self.trivial.all():
            return "trivial"
        if hurts:
            return f"hurts in {hurts}, helps in {helps}"
        if not helps:
            return "no effect"
        if self.survives is None or (self.survives.all() and self.mean < NOTICEABLE):
            return f"helps in {helps}"
        return "redundant" if self.survives.all() else f"needed in {(~self.survives).sum()}"


@dataclass(frozen=True, eq=False)
class PatchTable:
    patches: list[Patch]

    def __getitem__(self, where: str | Place) -> Patch:
        for patch in self.patches:
            if patch.place == place(where):
                return patch
        raise InputError(f"the sweep did not patch {where}; it has places such as {self.patches[0].place}")

    def best(self, count: int = 5) -> "PatchTable":
        """The patches that do most in any one context, of those that are not trivial."""
        telling = [patch for patch in self.patches if not patch.trivial.all()]
        return PatchTable(sorted(telling, key=lambda patch: -np.abs(patch.recovery).max())[:count])

    def heat_map(self, path: PathLike, title: str = "", tokens: Sequence[str] = ()) -> None:
        """Mean recovery by place and position, or else each context's. It needs the `film` extra."""
        from doomformer.interpret.heat_map import draw

        draw(self.patches, path, title, tokens)

    def __str__(self) -> str:
        width = max(len(str(label)) for label in ["place", *(patch.place for patch in self.patches)])
        rows = [
            f"{patch.place!s:{width}}  {patch.mean:5.2f}  {patch.recovery.min():5.2f}  "
            f"{patch.recovery.max():5.2f}  {patch.verdict}"
            for patch in self.patches
        ]
        return "\n".join([f"{'place':{width}}   mean  least   most  verdict", *rows])


def components(
    net: Net, *sites: str, heads: bool = False, units: bool = False, positions: Iterable[int] | None = None
) -> list[Place]:
    """The sites with these names, split by head where they have heads, by unit, and by these positions."""
    net = patchable(net)
    whens = _singly(() if positions is None else positions)
    places = []
    for name in (name for pattern in sites for name in matching(net, pattern)):
        site = net.sites[name]
        count = site.shape[0] if heads and len(site.shape) > 1 else 0
        each_head = _singly(range(count))
        each_unit = _singly(range(site.size // (count or 1) * units))
        places += [Place(name, unit, head, at) for head, unit, at in product(each_head, each_unit, whens)]
    return places


def _singly(indices: Iterable[int]) -> Sequence[tuple[int] | None]:
    return [(index,) for index in indices] or (None,)


def sweep(
    lab: Lab, contrasts: Iterable[Contrast], places: Iterable[str | Place], ablate: bool = False
) -> PatchTable:
    """Patch each place from the clean run into the corrupt one. `ablate` also tests whether it is needed."""
    chosen = opened(lab, places)
    contexts = observe(lab, contrasts)
    recovery = np.zeros((len(chosen), len(contexts)))
    trivial, survives = np.zeros((2, *recovery.shape), bool)
    means = mean_values(contexts) if ablate else {}
    # Late positions go first, so that each run finds its earlier positions still in the game.
    order = sorted(enumerate(chosen), key=lambda item: -min(item[1].positions or [0]))
    for column, context in enumerate(contexts):
        for row, where in order:
            scores = lab.scores(context.prompts.corrupt, copied(lab.net, where, context.clean))
            recovery[row, column] = context.recovery(scores)
            trivial[row, column] = _overwrites_all(lab.net, where, context)
        for row, where in order if ablate else ():
            survives[row, column] = context.holds(lab, [copied(lab.net, where, means)])
    return PatchTable(list(map(Patch, chosen, recovery, trivial, survives if ablate else repeat(None))))


@dataclass(frozen=True, eq=False)
class Context:
    """A contrast with the values of both its runs."""

    prompts: Contrast
    clean: Values
    corrupt: Values
    output: str

    @property
    def answers(self) -> tuple[int, int]:
        return int(self.clean[self.output][-1].argmax()), int(self.corrupt[self.output][-1].argmax())

    def recovery(self, scores: Ints) -> float:
        clean, corrupt, patched = (
            np.subtract(*row[list(self.answers)])
            for row in (self.clean[self.output][-1], self.corrupt[self.output][-1], scores)
        )
        return float((patched - corrupt) / (clean - corrupt))

    def holds(self, lab: Lab, interventions: list[Intervention]) -> bool:
        """Whether the clean prompt still gets its answer. A tie is no answer."""
        return margin(lab.scores(self.prompts.clean, interventions), self.answers[0]) > 0


def observe(lab: Lab, contrasts: Iterable[Contrast]) -> list[Context]:
    contexts = []
    for index, (clean, corrupt) in enumerate(contrasts):
        context = Context(Contrast(clean, corrupt), lab.run(clean), lab.run(corrupt), lab.output)
        if len(context.clean["y"]) != len(context.corrupt["y"]):
            raise InputError(f"the prompts of contrast {index} differ in length; make their positions match")
        if len(set(context.answers)) < 2:
            raise InputError(
                f"both prompts of contrast {index} get answer {context.answers[0]}, so there is nothing to "
                "recover; corrupt it so that the answer changes"
            )
        contexts.append(context)
    if not contexts:
        raise InputError("there are no contrasts; give at least one pair of a clean and a corrupt prompt")
    return contexts


def opened(lab: Lab, places: Iterable[str | Place]) -> list[Place]:
    """Each place with a site of its own, and its gates in the lab's map."""
    given = map(place, [places] if isinstance(places, str | Place) else places)
    chosen = [replace(where, site=name) for where in given for name in matching(lab.net, where.site)]
    if not chosen:
        raise InputError("there are no places; list some, or make them with `components`")
    for where in chosen:
        where.pick(lab.net.sites[where.site])
    lab.open(map(zero, chosen))
    return chosen


def mean_values(contexts: list[Context]) -> dict[str, Floats]:
    """Position by position, over both runs of every context."""
    runs = [run for context in contexts for run in (context.clean, context.corrupt)]
    if len({len(run["y"]) for run in runs}) > 1:
        raise InputError("a mean is taken position by position; give contrasts that all have one length")
    return {name: np.mean([run[name] for run in runs], 0) for name in runs[0]}


def copied(net: GraphNet, where: Place, run: Values | dict[str, Floats]) -> Intervention:
    values = run[where.site]
    counts = values.reshape(len(values), -1)[:, where.grid(net.sites[where.site]).ravel()]
    return replace(set_to(where, counts), in_counts=True)


def _overwrites_all(net: GraphNet, where: Place, context: Context) -> bool:
    """Whether a site that the answer depends on alone is left with no trace of the corrupt run."""
    site = net.sites[where.site]
    left = (context.clean[where.site] != context.corrupt[where.site]).reshape(-1, site.size)
    left[np.ix_(where.acts(net, np.arange(len(left))), where.pick(site))] = False
    return site.role != "branch" and not (left[-1] if site.role == "readout" else left).any()
