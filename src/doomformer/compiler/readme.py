"""The readme in a PK3, for someone who has never heard of Doomformer."""

import textwrap

_WIDTH = 78


def readme(title: str, file: str, dolls: int, vizdoom_only: str | None, desk: bool) -> str:
    quoted = f'"{file}"' if " " in file else file
    start = [
        "Play it in GZDoom (https://zdoom.org), with doom2.wad or the free freedoom2.wad:",
        f"    gzdoom -iwad doom2.wad -file {quoted} +map MAP01",
    ]
    if vizdoom_only:
        start = [
            f"GZDoom cannot run this level: {vizdoom_only}. Play it with Doomformer:",
            f"    doomformer play {quoted}",
        ]
    paragraphs = [
        title,
        f"This DOOM level is a neural network. Its {dolls:,} marines are voodoo dolls, and how far each "
        "stands along his lane is a number. When he crosses a line, it pushes other dolls by a weight. "
        "Scripts only carry inputs to the dolls and show what they answer.",
        *start,
        *[
            "The level runs by itself until you touch a control. Look around with the mouse, aim at the "
            "board and press FIRE or USE. Aim at a lane in the pit to see its doll's name, value and weights."
        ]
        * desk,
        "Made with Doomformer.",
    ]
    return "".join(f"{text if text[:1] == ' ' else textwrap.fill(text, _WIDTH)}\n\n" for text in paragraphs)
