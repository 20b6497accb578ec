"""What can be done at a site, as functions and as text. `df.intervene` is this module."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from doomformer.arrays import Floats, integers
from doomformer.errors import InputError
from doomformer.nets.patching.sites import Indices, Place

__all__ = ["Intervention", "add", "mean", "place", "remove", "resample", "scale", "set_to", "zero"]

_SPAN = r"(-?\d{1,6})(?:-(-?\d{1,6}))?"
_LIST = r"-?\d{1,6}(?:--?\d{1,6})?(?:,-?\d{1,6}(?:--?\d{1,6})?)*"
_PLACE = re.compile(rf"([\w.*/#-]+)(?::h({_LIST}))?(?::({_LIST}))?(?:@({_LIST}))?")
_ACTION = re.compile(r"(.+)([=*+])(-?\d*\.?\d+)")


@dataclass(frozen=True, eq=False)
class Intervention:
    """The values at a place lose their part along `direction`, and then become gain · value + offset."""

    place: Place
    gain: float = 1.0
    offset: Floats | float = 0.0
    direction: Floats | None = None
    sources: Sequence[Any] | None = None
    """Runs whose values at this place are the offset."""
    averaged: bool = False
    in_counts: bool = False
    """Whether the offset is in counts also at a site that has float units."""


Interventions = str | Intervention | Iterable[str | Intervention] | None


class Part(TypedDict, total=False):
    unit: Indices
    head: Indices
    position: Indices


def zero(where: str | Place, **part: Unpack[Part]) -> Intervention:
    return scale(where, 0, **part)


def set_to(where: str | Place, values: ArrayLike, **part: Unpack[Part]) -> Intervention:
    """`values` is one number, one for each chosen unit, or such a row for each pass."""
    return Intervention(place(where, **part), 0, _numbers(values, "the values"))


def mean(where: str | Place, runs: Iterable[Any], **part: Unpack[Part]) -> Intervention:
    """The rounded mean over these inputs or prompts, position by position."""
    if isinstance(runs, str):
        raise InputError("a mean is over several prompts; give a list of them")
    return Intervention(place(where, **part), 0, sources=list(runs), averaged=True)


def resample(where: str | Place, run: Any, **part: Unpack[Part]) -> Intervention:
    """The values of another input or prompt. A batch of inputs gives each row its own."""
    return Intervention(place(where, **part), 0, sources=[run])


def scale(where: str | Place, factor: float, **part: Unpack[Part]) -> Intervention:
    """The factor is kept to the nearest 64th, from −4 to 4."""
    if np.ndim(factor):
        raise InputError("a factor is one number; scale each unit with an intervention of its own")
    return Intervention(place(where, **part), float(_numbers(factor, "the factor")))


def add(where: str | Place, vector: ArrayLike, **part: Unpack[Part]) -> Intervention:
    """In a converted model's floats, or else in the site's counts. It is rounded to counts."""
    return Intervention(place(where, **part), offset=_numbers(vector, "the vector"))


def remove(where: str | Place, direction: ArrayLike, **part: Unpack[Part]) -> Intervention:
    """Project a direction out. Its length does not matter."""
    return Intervention(place(where, **part), direction=_numbers(direction, "the direction"))


def place(where: str | Place, **part: Unpack[Part]) -> Place:
    """From SITE[:hHEADS][:UNITS][@POSITIONS], where a list is written as 0,3,5-7, and -1 is the last."""
    if unknown := set(part) - {"unit", "head", "position"}:
        raise InputError(f"a site has no {unknown.pop()}; pick by unit, head or position")
    if not isinstance(where, Place):
        if not (found := _PLACE.fullmatch("".join(str(where).split()))):
            raise InputError(
                f"cannot read {where!r}; write SITE[:hHEADS][:UNITS][@POSITIONS], then =VALUE, *FACTOR or "
                "+AMOUNT unless it is to be zeroed, as in 'x0:0;L0.z:h1@3*0.5'"
            )
        heads, units, positions = (_listed(text) if text else None for text in found.groups()[1:])
        where = Place(found[1], units, heads, positions)
    chosen: dict[str, Any] = {
        f"{what}s": tuple(dict.fromkeys(integers(at, f"the {what}").ravel().tolist()))  # type: ignore[arg-type]
        for what, at in part.items()
        if at is not None
    }
    return replace(where, **chosen)


def listed(interventions: Interventions) -> list[Intervention]:
    """Whatever `interventions=` takes, as a list."""
    if interventions is None:
        return []
    if isinstance(interventions, Intervention):
        return [interventions]
    if isinstance(interventions, str):
        return [_parse(text) for text in "".join(interventions.split()).split(";") if text]
    if isinstance(interventions, dict) or not isinstance(interventions, Iterable):
        raise InputError(
            f"{interventions!r} is no intervention; give text such as 'x0:0', or use doomformer.intervene"
        )
    return [one for each in interventions for one in listed(each)]


def _parse(text: str) -> Intervention:
    if not (found := _ACTION.fullmatch(text)):
        return zero(text)
    where, sign, number = found.groups()
    return (set_to if sign == "=" else scale if sign == "*" else add)(where, float(number))


def _listed(text: str) -> tuple[int, ...]:
    spans = [[int(end) for end in span if end] for span in re.findall(_SPAN, text)]
    if any(span[0] > span[-1] for span in spans):
        raise InputError(f"the range in {text!r} runs backwards; give its lower end first")
    return tuple(dict.fromkeys(index for span in spans for index in range(span[0], span[-1] + 1)))


def _numbers(values: ArrayLike, what: str) -> Floats:
    try:
        return np.asarray_chkfinite(values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be finite numbers: {error}") from error
