"""What entitles a report to say "exact"."""

from doomformer.errors import DoomformerError


def all_exact(checked: int, run: int) -> bool:
    """Whether the passes that were found exact cover those that a result rests on. If not, there is none."""
    if not (exact := checked >= run):
        raise DoomformerError(
            f"only {checked:,} of {run:,} passes were checked, which is a bug in Doomformer; please report it"
        )
    return exact
