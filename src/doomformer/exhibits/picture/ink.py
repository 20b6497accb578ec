"""Telling a digit's strokes from paper, ruling, shadows and the desk."""

import numpy as np
from scipy import ndimage

from doomformer.arrays import Bools
from doomformer.exhibits.picture.counting import is_written, others, separate
from doomformer.exhibits.picture.masks import Box, Shades, bounds, extent, outline, rim, spanned

SMALLEST = 112
"""A picture's longer side is brought up to this."""
FAINTEST = 0.03
"""The least contrast that counts as ink, even on spotless paper."""
CLEAR = 0.15
"""Most shadows have less contrast than this, and most pens more."""
MOST_SPOTS = 8


def find_digits(channels: Shades, faintest: float) -> list[Bools]:
    """The strokes of each digit that is large enough to be read in this view, and not below `faintest`."""
    if (zoom := SMALLEST / max(channels.shape[1:])) > 1:
        channels = ndimage.zoom(channels, (1, zoom, zoom), order=1, mode="nearest", grid_mode=True)
    channels = _sheet(_softened(channels))
    reach = max(channels.shape[1:]) // 5
    ink = _ink(channels, "edge", reach)
    digits = _digits(ink, faintest)
    if digits and not rim(digits[0]).any():
        return digits
    unruled = _digits(_without_ruling(ink), faintest)
    if unruled and not rim(unruled[0]).any() and extent(unruled[0]) > max(ink.shape) / 8:
        return unruled
    # In a tight crop, what lies along the edge is ink rather than a shadow or the desk.
    return digits and _digits(_ink(channels, "median", reach), faintest)


def find_spots(channels: Shades) -> list[Box]:
    """The heaviest small marks, each with its close neighbours. One of them may be a digit."""
    side = max(channels.shape[1:])
    ink = _ink(_softened(channels), "edge", reach=side // 50 + 1)
    ink = (ink - _lines(ink, side // 8 + 1)).clip(min=0)
    ink = (ink - _grain(ink)).clip(min=0)
    spots, _ = ndimage.label(ndimage.maximum_filter(ink > 0, side // 60 + 1))
    boxes = ndimage.find_objects(spots)
    by_weight = np.argsort(-np.bincount(spots.ravel(), ink.ravel())[1:])
    return [boxes[spot] for spot in by_weight if max(ink[boxes[spot]].shape) < side / 3][:MOST_SPOTS]


def _softened(channels: Shades) -> Shades:
    softened: Shades = ndimage.gaussian_filter(channels, (0, 0.8, 0.8))
    return softened


def _lines(ink: Shades, length: int) -> Shades:
    """The ink of straight lines, level or upright, allowing them a little slant."""
    thickened = ndimage.maximum_filter(ink, length // 50 + 2)
    level, upright = (ndimage.grey_opening(thickened, size) for size in ((1, length), (length, 1)))
    lines: Shades = np.maximum(level, upright)
    return lines


def _without_ruling(ink: Shades) -> Shades:
    """Takes away long faint lines."""
    ruling = _lines(ink, max(ink.shape) // 2)
    ruling = (ruling - np.median(ruling)).clip(min=0)
    if ruling.max() > 0.4:
        return ink  # as dark as a pen: a bar of the digit itself
    unruled: Shades = np.maximum(ink - ruling, np.minimum(ink, np.median(ink)))
    return unruled


def _sheet(channels: Shades) -> Shades:
    """Just the sheet, if the picture shows one on a desk or in a frame, or else the whole picture."""
    margin = 2 * (max(channels.shape[1:]) // 100) + 5
    # The opening drops what is thin, such as the ticks and labels around a plot.
    contrast = ndimage.grey_opening(_contrast(channels, _desk(channels)), size=margin)
    sheet = _heaviest(contrast - max(0.1, np.percentile(contrast, 90) / 2))
    if sheet is None:
        return channels
    hull = spanned(sheet) & spanned(sheet.T).T
    notches = spanned(hull.T).T & ~hull  # a bold 8 is nearly as solid as a sheet, but has a waist
    inside = ndimage.minimum_filter(hull, margin, mode="constant")
    outside = ndimage.maximum_filter(hull, margin) & ~hull
    is_solid = sheet.sum() > 0.8 * hull.sum() and hull[bounds(hull)].mean() > 0.8
    is_large = inside.mean() > 0.1 and min(hull[bounds(hull)].shape) > extent(hull) / 2
    is_convex = notches.sum() < 0.025 * hull.sum()
    if not (is_solid and is_convex and is_large and outside.any() and rim(hull).mean() < 0.15):
        return channels
    if np.median(contrast[hull & ~inside]) - np.median(contrast[outside]) < 0.1:
        return channels  # a pool of light has no sharp edge
    rows, columns = ndimage.distance_transform_edt(~inside, return_distances=False, return_indices=True)
    sheet_only: Shades = channels[:, rows[bounds(inside)], columns[bounds(inside)]]
    return sheet_only


def _desk(channels: Shades) -> Shades:
    """The rim, carried on across the picture with its light and its shadows."""
    down, across = (np.arange(1, length + 1, dtype=np.float32) for length in channels.shape[1:])
    edges = channels[:, :1], channels[:, -1:], channels[..., :1], channels[..., -1:]
    nearness = 1 / down[:, None], 1 / down[::-1, None], 1 / across, 1 / across[::-1]
    return np.asarray(sum(map(np.multiply, edges, nearness)) / sum(nearness))


def _ink(channels: Shades, beyond: str, reach: int) -> Shades:
    """How far each pixel stands out from the paper within `reach` of it.

    Beyond the picture, the paper is taken to go on like the nearest "edge" pixel or the rim's "median".
    """
    margins = ((0, 0), (reach, reach), (reach, reach))
    if beyond == "edge":
        padded = np.pad(channels, margins, mode="edge")
    else:
        padded = np.stack([np.pad(band, reach, constant_values=np.median(rim(band))) for band in channels])

    # A closing wipes out dark strokes and an opening light ones. The right one leaves smooth paper.
    papers = [
        wipe(padded, size=(1, 2 * reach + 1, 2 * reach + 1), mode="nearest")[:, reach:-reach, reach:-reach]
        for wipe in (ndimage.grey_closing, ndimage.grey_opening)
    ]
    paper = min(papers, key=lambda paper: outline(paper, shading=0.005))
    return _contrast(channels, paper)


def _contrast(channels: Shades, ground: Shades) -> Shades:
    """Dividing by the light keeps a stroke as strong in a shadow as outside it."""
    contrast: Shades = (np.abs(channels - ground) / (0.3 + np.maximum(ground, channels))).max(axis=0)
    return contrast


def _grain(ink: Shades) -> float:
    """The most that bare paper stands out."""
    low, usual = np.percentile(ink, [5, 25])
    return float(usual + max(FAINTEST, 6 * (usual - low)))


def _digits(ink: Shades, faintest: float) -> list[Bools]:
    """The heaviest mark with the marks that belong to it, and then any other digits of its size."""
    grain, usual = _grain(ink), float(np.percentile(ink, 25))
    heaviest = _heaviest(ink - max(grain, usual + faintest))
    if heaviest is None:
        return []
    # A stroke has more pixels than the digit is tall, so this is the pen's strength and not a blot's.
    strengths = np.sort(ink[heaviest])
    pen = float(strengths[-min(extent(heaviest), len(strengths))])
    inked = ink > (level := max(grain, usual + 0.45 * (pen - usual)))
    digit = _heaviest(ink - level)
    if digit is None or _is_shadow(digit, ink):
        return []

    size = extent(digit)
    marks, _ = ndimage.label(inked, np.ones((3, 3)))
    near = ndimage.maximum_filter(digit, size=2 * (size // 3) + 1)
    boxes = ndimage.find_objects(marks)
    parts = [mark for mark in np.unique(marks[near]) if mark and max(marks[boxes[mark - 1]].shape) > size / 5]
    digit |= np.isin(marks, parts)
    is_ruling = len(np.intersect1d(marks[:, 0], marks[:, -1])) > 2
    digits = separate(digit)
    if is_ruling or extent(digit) < max(ink.shape) / 16 or not any(map(is_written, digits)):
        return []
    return digits + others(digits[0], inked & ~digit)


def _is_shadow(mark: Bools, ink: Shades) -> bool:
    """Both faint and soft at its edge."""
    reach = 2 * (max(ink.shape) // 100) + 3
    inner = mark & ~ndimage.minimum_filter(mark, reach, mode="constant")
    outer = ndimage.maximum_filter(mark, reach) & ~mark
    strength = ink[inner].mean()
    return bool(outer.any() and strength < 2 * CLEAR and ink[outer].mean() > 0.6 * strength)


def _heaviest(ink: Shades) -> Bools | None:
    """The mark with the most ink. Small gaps, as a dry pen leaves them, do not split a mark."""
    inked = ink > 0
    marks, count = ndimage.label(ndimage.maximum_filter(inked, size=max(ink.shape) // 100 + 2))
    if not count:
        return None
    heaviest: Bools = inked & (marks == np.bincount(marks[inked], ink[inked]).argmax())
    return heaviest
