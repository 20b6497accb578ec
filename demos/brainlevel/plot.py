"""Kills against something, as a picture."""

from collections.abc import Sequence
from pathlib import Path

from doomformer.cli import atomic


def plot_kills(
    path: Path,
    title: str,
    label: str,
    x: Sequence[int],
    kills: Sequence[Sequence[int]],
    aimbot: float,
    log: bool = False,
) -> None:
    """A dot for each life at each x, a line through their means, and the aimbot's mean for comparison."""
    from matplotlib.figure import Figure

    figure = Figure((6.4, 3.6), 150, layout="constrained")
    axes = figure.subplots()
    axes.axhline(aimbot, color="grey", linestyle="--", label="the aimbot")
    for at, lives in zip(x, kills, strict=True):
        axes.scatter([at] * len(lives), lives, color="firebrick", alpha=0.35, linewidths=0, clip_on=False)
    axes.plot(x, [sum(lives) / len(lives) for lives in kills], color="firebrick", label="the dolls")
    axes.set(title=title, xlabel=label, ylabel="kills in a life", xscale="log" if log else "linear", ylim=0)
    if len(x) <= 20:
        axes.set_xticks(x, map(str, x))
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    with atomic(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower())
