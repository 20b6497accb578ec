"""From a picture of one digit to the 28×28 image that MNIST would have made of it."""

import warnings

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError
from scipy import ndimage

from doomformer.arrays import Bools
from doomformer.errors import InputError, RangeError
from doomformer.exhibits.digits import INK, SIDE, Greys
from doomformer.exhibits.picture.ink import CLEAR, FAINTEST, find_digits, find_spots
from doomformer.exhibits.picture.masks import Shades, bounds, extent, pen_width, rim
from doomformer.files import PathLike

FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP")
MAX_PIXELS = 120_000_000
LARGEST = 640
"""Ink is looked for in a view of at most so many pixels a side: first of it all, and then of small spots."""
FINEST = 4096
"""A larger picture is scaled down to this as it is opened."""
LEGIBLE = 16
"""Pixels. A spot that is smaller, or under a hundredth of the picture, is dirt."""
BOX = 20
PEN = 2.5
"""MNIST's digits fit a box of 20 pixels, and their strokes are about this many wide."""
ZOOM = 8
"""Strokes are widened on a grid this much finer than MNIST's."""


def read_digit(path: PathLike) -> Greys:
    """The digit in a picture file: 28×28, light on black, fitted to 20×20 and centred by mass."""
    picture = _open(path)
    channels = _channels(picture)
    grey: Greys = np.round(255 * channels.mean(axis=0)).astype(np.uint8)
    for image in (grey, ~grey):
        if _is_prepared(image):
            return image
    # Faint marks come last, or the edge of a shadow would be preferred to a small digit.
    digits = (
        find_digits(channels, CLEAR) or _small_digits(picture, channels) or find_digits(channels, FAINTEST)
    )
    if not digits:
        raise InputError(
            f"{path} looks blank, or its digit is tiny; draw one large digit that stands out from the paper"
        )
    if len(digits) > 1:
        raise InputError(f"{path} shows several digits, or marks like them; crop it to one digit")
    return prepared(digits[0])


def prepared(strokes: Bools) -> Greys:
    """A mask of ink, as an image of MNIST's kind."""
    return _centred(_fitted(strokes))


def _small_digits(picture: Image.Image, channels: Shades) -> list[Bools]:
    """A closer look at each spot, in the picture's own pixels."""
    scale, found = picture.width / channels.shape[2], []
    for rows, columns in find_spots(channels):
        spot = scale * np.array([[columns.start, rows.start], [columns.stop, rows.stop]])
        margin = np.ptp(spot, axis=0).max() * np.array([[-0.5], [0.5]])
        view = picture.crop(tuple((spot + margin).clip(0, picture.size).round().ravel()))
        digits = find_digits(_channels(view), CLEAR)
        if not all(rim(digit).any() for digit in digits):
            found += [(extent(digit) * view.height / len(digit), digit) for digit in digits]
    largest = max((size for size, _ in found), default=0)
    least = max(largest / 2, max(picture.size) / 100, LEGIBLE)
    return [digit for size, digit in found if size >= least]


def _open(path: PathLike) -> Image.Image:
    too_large = RangeError(f"{path} has over {MAX_PIXELS // 10**6} megapixels; crop it or scale it down")
    try:
        # Pillow warns of large pictures, which have their own limit here, and of odd metadata.
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=FORMATS) as picture:
            if picture.width * picture.height <= MAX_PIXELS:
                picture.draft(None, (FINEST // 2, FINEST // 2))
                ImageOps.exif_transpose(picture, in_place=True)
                return _in_colour(picture)
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise InputError(f"{path} is not a picture that can be read; save it as PNG or JPEG") from None
    except (OSError, SyntaxError, ValueError) as error:
        if reason := getattr(error, "strerror", None):
            raise InputError(f"cannot read {path}: {reason}; check the path") from None
        raise InputError(f"{path} is damaged ({error}); save it again as PNG or JPEG") from None
    raise too_large


def _in_colour(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith(("I", "F")):
        deep = np.asarray(picture, np.float32)
        white = next((white for white in (1, 255) if deep.max() <= white), 65535)
        picture = Image.fromarray(np.round(deep.clip(0, white) * (255 / white)).astype(np.uint8))
    picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    picture.thumbnail((FINEST, FINEST), Image.Resampling.BOX)
    return picture


def _channels(picture: Image.Image) -> Shades:
    """The picture at a workable size, with its transparency resolved."""
    picture = picture.copy()
    picture.thumbnail((LARGEST, LARGEST), Image.Resampling.BOX)
    bands = np.stack([np.asarray(band, np.float32) / 255 for band in picture.split()])
    if len(bands) == 3 or np.ptp(bands[3]) < FAINTEST:
        return bands[:3]

    # What is opaque is either the ink itself or a card that the digit is drawn on.
    colours, alpha = bands[:3], bands[3:]
    opaque = alpha[0] > alpha.max() / 2
    is_card = opaque[bounds(opaque)].mean() > 0.75 and np.ptp(colours[:, opaque], axis=1).max() > 0.2
    if not is_card:
        return alpha
    card = np.median(colours[:, opaque], axis=1)[:, None, None]
    return np.where(opaque, colours, card)


def _is_prepared(image: Greys) -> bool:
    """Whether this is already one of MNIST's kind, which a second preparation would only blur."""
    if image.shape != (SIDE, SIDE) or image.max() < INK:
        return False
    off_centre = np.abs(np.array(ndimage.center_of_mass(image)) - SIDE / 2).max()
    return bool(off_centre <= 1 and BOX - 2 <= max(image[bounds(image > 0)].shape) <= BOX)


def _fitted(strokes: Bools) -> Greys:
    """The strokes in MNIST's box, widened to its pen if they are thinner."""
    strokes = strokes[bounds(strokes)]
    size = max(strokes.shape)
    # Widening makes the digit larger too, which in turn calls for a wider pen.
    growth = max(0.0, (PEN * size - BOX * pen_width(strokes)) / (BOX - PEN))
    fine = _scaled(strokes, BOX * ZOOM, Image.Resampling.BILINEAR) > 0.3 * 255
    radius = growth / 2 * BOX * ZOOM / size
    widened = ndimage.distance_transform_edt(~np.pad(fine, int(radius) + 1)) <= radius
    return _scaled(widened[bounds(widened)], BOX, Image.Resampling.BOX)


def _scaled(mask: Bools, side: int, resampling: Image.Resampling) -> Greys:
    height, width = (max(1, round(length * side / max(mask.shape))) for length in mask.shape)
    return np.asarray(Image.fromarray(mask * np.uint8(255)).resize((width, height), resampling))


def _centred(digit: Greys) -> Greys:
    corner = np.round(SIDE / 2 - np.array(ndimage.center_of_mass(digit))).astype(int)
    top, left = corner.clip(0, SIDE - np.array(digit.shape))
    image = np.zeros((SIDE, SIDE), np.uint8)
    image[top : top + digit.shape[0], left : left + digit.shape[1]] = digit
    return image
