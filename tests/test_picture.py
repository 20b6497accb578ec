import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw
from scipy import ndimage

from doomformer.errors import InputError, RangeError
from doomformer.exhibits import picture
from doomformer.exhibits.digits import binarise, load_digits
from doomformer.exhibits.picture import read_digit


def seven(pen=8):
    """How much ink lies on each pixel."""
    ink = Image.new("L", (240, 200))
    ImageDraw.Draw(ink).line([(80, 50), (150, 50), (105, 150)], 255, pen, joint="curve")
    return ink


def drawn(ink="black", paper="white", pen=8, mode="RGB"):
    return Image.composite(Image.new(mode, (240, 200), ink), Image.new(mode, (240, 200), paper), seven(pen))


def photographed(page):
    """Unevenly lit, half in shadow, grainy and specked."""
    y, x = np.mgrid[: page.height, : page.width] / page.width
    light = (0.9 - 0.3 * y) * (1 - 0.4 / (1 + np.exp(-40 * (x - 0.5))))
    shot = np.asarray(page) * light[..., None] + np.random.default_rng(0).normal(0, 5, (*x.shape, 1))
    shot[20:22, 200:202] = shot[120:122, 90:92] = 0
    return Image.fromarray(shot.clip(0, 255).astype(np.uint8))


def framed(page, colour):
    frame = Image.new("RGBA", (320, 280), colour)
    frame.paste(page, (40, 40))
    return frame


def ruled():
    page = Image.new("RGB", (240, 200), "white")
    for y in range(10, 200, 30):
        ImageDraw.Draw(page).line([(0, y), (240, y + 4)], "lightblue", 2)
    return page


@pytest.fixture
def read(tmp_path):
    def read(image, suffix="png", **options):
        image.save(tmp_path / f"digit.{suffix}", **options)
        return read_digit(tmp_path / f"digit.{suffix}")

    return read


def overlap(first, second):
    """The share of ink in common, allowing for the whole pixel by which centring may round."""
    moved = binarise(np.stack([np.roll(first, (y, x), (0, 1)) for y in (-1, 0, 1) for x in (-1, 0, 1)]))
    return ((moved & binarise(second)).sum(axis=1) / (moved | binarise(second)).sum(axis=1)).max()


PICTURES = {
    "hairline.png": lambda: drawn(pen=1),
    "chalk.png": lambda: drawn("white", "darkgreen"),
    "yellow.png": lambda: drawn("yellow"),
    "palette.png": lambda: drawn().quantize(4),
    "deep.png": lambda: Image.fromarray(60_000 - 200 * np.asarray(seven(), np.uint16)),
    "cmyk.jpg": lambda: drawn("navy").convert("CMYK"),
    "dark on clear.png": lambda: drawn("black", (0, 0, 0, 0), mode="RGBA"),
    "light on clear.png": lambda: drawn("white", (0, 0, 0, 0), mode="RGBA"),
    "card on clear.png": lambda: framed(drawn(), (0, 0, 0, 0)),
    "desk.png": lambda: framed(drawn(), "saddlebrown"),
    "shadow on a desk.png": lambda: photographed(framed(drawn(), "saddlebrown").convert("RGB")),
    "figure.png": lambda: framed(drawn("white", "black"), "white"),
    "ruled.png": lambda: Image.composite(drawn("grey"), ruled(), seven(pen=2)),
    "tight.png": lambda: drawn().crop(seven().getbbox()),
    "tiny.png": lambda: drawn().reduce(8),
    "large.jpg": lambda: drawn().resize((3000, 2500)),
    "pencil.jpg": lambda: photographed(drawn("grey", pen=3)),
}


@pytest.mark.parametrize("name", PICTURES)
def test_any_picture_gives_the_same_digit(read, name):
    assert overlap(read(PICTURES[name](), name[-3:]), read(drawn())) > 0.7


def written(*strokes, size=(400, 300), pen=6, at=(0, 0), scale=1, page=None):
    page = page or Image.new("RGB", size, "white")
    for stroke in strokes:
        ImageDraw.Draw(page).line(
            (scale * np.array(stroke) + at).ravel().tolist(), "navy", pen, joint="curve"
        )
    return page


SEVEN = [(80, 50), (150, 50), (105, 150)]
ONE = [(0, 50), (-5, 150)]
IN_PIECES = {
    "an open 4": [[(100, 50), (90, 110), (135, 110)], [(150, 50), (148, 150)]],
    "a 5 with a flying bar": [
        [(90, 55), (88, 95), (140, 105), (135, 145), (85, 150)],
        [(108, 50), (165, 48)],
    ],
    "a 0 of two arcs": [
        [(end, 50), (side, 80), (side, 120), (end, 150)] for end, side in ((110, 85), (124, 150))
    ],
    "an 8 of two rings": [
        [(120, y), (98, y + 22), (120, y + 44), (142, y + 22), (120, y)] for y in (50, 106)
    ],
    "a 1 over its foot": [[(100, 70), (122, 50), (120, 136)], [(90, 150), (150, 150)]],
}


@pytest.mark.parametrize("name", IN_PIECES)
def test_a_digit_in_pieces_is_one_digit_and_keeps_them_all(read, name):
    page = written(*IN_PIECES[name])
    assert ndimage.label(np.asarray(page)[..., 0] < 128)[1] == 2
    assert overlap(read(page), read(written(IN_PIECES[name][0]))) < 0.8


@pytest.mark.parametrize("offset", [(172, 0), (210, 8), (370, 100), (110, 135)], ids=str)
def test_several_digits_are_refused_however_far_apart(read, offset):
    with pytest.raises(InputError, match="several digits"):
        read(written(SEVEN, np.add(ONE, offset)))


def test_a_long_number_is_not_taken_for_ruling(read):
    with pytest.raises(InputError, match="several digits"):
        read(written(*(np.add(SEVEN, (78 * place, 0)) for place in range(6)), size=(640, 200)))


def test_a_full_stop_a_dash_and_a_blot_are_no_digits(read):
    page = written(SEVEN, [(200, 148), (206, 148)], [(230, 250), (330, 250)])
    ImageDraw.Draw(page).circle((330, 80), 12, "navy")
    assert overlap(read(page), read(drawn())) > 0.7


@pytest.mark.parametrize("ground", ["white", "ruled", "desk"])
def test_a_small_digit_is_found_in_a_large_photograph(read, ground):
    page = Image.new("RGB", (2400, 1800), "saddlebrown" if ground == "desk" else "white")
    page.paste("white", (300, 200, 2100, 1600))
    for y in range(0, 1800 * (ground == "ruled"), 130):
        ImageDraw.Draw(page).line([(0, y), (2400, y + 10)], "lightblue", 3)
    page = photographed(written(SEVEN, pen=3, at=(1500, 700), scale=0.4, page=page))
    assert overlap(read(page, "jpg"), read(drawn())) > 0.7


@pytest.mark.parametrize("offset", [(190, 0), (3000, 2000)], ids=str)
def test_several_small_digits_are_refused(read, offset):
    with pytest.raises(InputError, match="several digits"):
        read(written(SEVEN, np.add(ONE, offset), size=(2400, 1800), pen=3, at=(500, 400), scale=0.4))


def test_prepared_like_mnist(read):
    digit = read(drawn(pen=1))
    assert (digit.shape, digit.dtype) == ((28, 28), np.uint8)
    assert digit.any(axis=1).sum() == 20
    assert np.abs(np.tensordot(np.indices((28, 28)), digit) / digit.sum() - 14).max() <= 0.5
    assert 2 <= (digit[18] >= 128).sum() <= 3


def test_exif_rotation(read):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    assert overlap(read(drawn().rotate(90, expand=True), "jpg", exif=exif), read(drawn())) > 0.9


def test_mnist_digits_pass_unchanged(read):
    for digit in load_digits().images[:20]:
        assert np.array_equal(read(Image.fromarray(digit)), digit)
        assert np.array_equal(read(Image.fromarray(255 - digit).convert("RGBA")), digit)


@pytest.mark.parametrize(
    "blank",
    [
        Image.new("L", (28, 28)),
        Image.new("L", (1, 1), 255),
        Image.new("RGBA", (50, 50)),
        photographed(drawn("white")),
        framed(drawn("white"), "saddlebrown"),
        framed(drawn("white"), (0, 0, 0, 0)),
        ruled(),
    ],
)
def test_blank_is_an_error(read, blank):
    with pytest.raises(InputError, match="looks blank"):
        read(blank)


def test_bad_files(tmp_path, monkeypatch):
    path = tmp_path / "digit.png"
    with pytest.raises(InputError, match="cannot read"):
        read_digit(path)
    path.write_text("7")
    with pytest.raises(InputError, match="not a picture"):
        read_digit(path)
    drawn().save(path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="damaged"):
        read_digit(path)
    monkeypatch.setattr(picture, "MAX_PIXELS", 100)
    with pytest.raises(RangeError, match="megapixels"):
        read_digit(path)
