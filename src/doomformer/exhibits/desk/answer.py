"""The answer on the board: the class that the dolls chose, and a bar or a number for each output."""

import math
from functools import cache

import numpy as np
from PIL import Image, ImageDraw

from doomformer.arrays import Ints
from doomformer.circuit.netlist import Value
from doomformer.exhibits.desk.board import LETTER, Board, caption
from doomformer.exhibits.desk.dolls import Dolls
from doomformer.exhibits.desk.pace import BODY
from doomformer.nets.converted import Converted
from doomformer.nets.desk import CHOICE, DeskNet
from doomformer.wad import acs
from doomformer.world import art

_LEFT, _RIGHT = 524, BODY[2]
_HEADLINE, _ROW = 40, 15
_MOST_ROWS, _NOTCHES, _DIGITS = 10, 32, 9


def show_answer(board: Board, dolls: Dolls, desk: DeskNet, seen: Ints) -> None:
    """`seen` has the dolls' values for the examples, which set the scale of the bars."""
    values, net = dolls.netlist.values, desk.net
    if not values:
        return
    ImageDraw.Draw(board.plate).line([(_LEFT - 10, BODY[1]), (_LEFT - 10, BODY[3])], art.STEEL)
    has_argmax = getattr(net, "argmax", False) is True and "scores" in values
    choice = values.get(CHOICE) or (values["y"] if has_argmax else None)
    name = "scores" if has_argmax else "y" if "y" in values else list(values)[-1]
    scores, top = values[name], BODY[1]
    classes = list(map(str, getattr(net, "class_names", ()) or range(choice.lo.size if choice else 0)))
    winner = board.world.scripts.variable(-1)
    if choice:
        pictures = [caption(text, _RIGHT - _LEFT, _HEADLINE, art.AMBER, 3, 0.5) for text in classes]
        script, top = board.world.every_tic(), top + _HEADLINE
        script.set(winner, dolls.chosen(choice))
        board.screen((_LEFT, BODY[1], _RIGHT, top), pictures).show(script, 0, winner)
    typical = scores.read(seen).reshape(len(seen), -1)
    if len(classes) == scores.lo.size:
        _class_bars(board, dolls, scores, classes, winner, typical, top)
    else:
        _numbers(board, dolls, desk, name, typical, top)


def _class_bars(
    board: Board, dolls: Dolls, scores: Value, classes: list[str], winner: acs.Expr, typical: Ints, top: int
) -> None:
    if len(classes) > 2 * _MOST_ROWS:
        return
    columns = -(-len(classes) // _MOST_ROWS)
    rows, width = -(-len(classes) // columns), (_RIGHT - _LEFT) // columns
    pitch, label = min((BODY[3] - top) // rows, 28), min(9 * max(map(len, classes)) + 4, width // 2)
    bars, script = _Bars(board, width - label - 12), board.world.every_tic()
    for index, text in enumerate(classes):
        x, y = _LEFT + index // rows * width, top + index % rows * pitch + (pitch - _ROW) // 2
        board.label(text, (x, y, x + label, y + _ROW), art.WHITE, align=1)
        bars.show(script, (x + label + 6, y), dolls.element(scores, index), typical, winner == index)


def _numbers(board: Board, dolls: Dolls, desk: DeskNet, name: str, typical: Ints, top: int) -> None:
    value, net, script = dolls.netlist.values[name], desk.net, board.world.every_tic()
    size = value.lo.size
    zero, step = (np.zeros(size), np.ones(size))
    if isinstance(net, Converted) and net.outputs.zero.size == size:
        zero, step = net.outputs.zero, net.outputs.step
    if size == 1:
        y = (top + BODY[3]) // 2 - 2 * LETTER[1]
        cells = board.cells((_LEFT + 40, y, _LEFT + 40 + 3 * _DIGITS * LETTER[0], y + 3 * LETTER[1]), _DIGITS)
        count = script.local(dolls.element(value, 0))
        board.print(script, cells, _in_units(script, count, value, 0, zero[0], step[0], typical), 3)
        board.label("score" if top > BODY[1] else "answer", (_LEFT, y, _LEFT + 60, y + 3 * LETTER[1]))
        _Bars(board, _RIGHT - _LEFT - 16).show(script, (_LEFT + 8, y + 4 * LETTER[1]), count, typical, 1)
        return
    rows = min(size, _MOST_ROWS + 1)
    pitch, bars = min((BODY[3] - top) // rows, 32), _Bars(board, 150)
    for index in range(min(size, _MOST_ROWS)):
        y, count = top + index * pitch + (pitch - _ROW) // 2, script.local(dolls.element(value, index))
        board.label(f"{name}[{index}]", (_LEFT, y, _LEFT + 64, y + _ROW), art.WHITE, align=1)
        bars.show(script, (_LEFT + 72, y), count, typical[:, index], 1)
        cells = board.cells((_RIGHT - _DIGITS * LETTER[0], y, _RIGHT, y + _ROW), _DIGITS)
        text = _in_units(script, count, value, index, zero[index], step[index], typical[:, index])
        board.print(script, cells, text)
    if size > _MOST_ROWS:
        board.label(f"and {size - _MOST_ROWS:,} more in the pit", (_LEFT, BODY[3] - _ROW, _RIGHT, BODY[3]))


def _in_units(
    script: acs.Script, count: acs.Expr, value: Value, index: int, zero: float, step: float, typical: Ints
) -> acs.Expr:
    """zero + step · count as text, to four digits of a typical value. Scripts have only whole numbers."""
    if (zero, step) == (0, 1):
        return acs.string(count)
    counts = max(-int(value.lo.flat[index]), int(value.hi.flat[index]), 1)
    usual = max(float(np.abs(zero + step * typical).max()), step)
    decimals = min(
        3 - math.floor(math.log10(usual)), math.floor(math.log10(2**29 / (abs(zero) + step * counts)))
    )
    decimals = 0 if -3 <= decimals < 0 and abs(zero) + step * counts < 2**29 else decimals
    factor = step * 10.0**decimals
    shift = max(min(math.floor(math.log2(min(2**14 / factor, 2**29 / (factor * counts)))), 24), -14)
    product = acs.fixed_mul(count, round(factor * 2.0 ** (16 + shift)))
    product = (product + (1 << shift - 1)) >> shift if shift > 0 else product << -shift
    whole = script.local(product + round(zero * 10.0**decimals))
    if not 0 < decimals <= 6:
        return acs.string(whole, f"e{-decimals}" * bool(decimals))
    sign, size = script.local(""), script.local(whole)
    with script.if_(whole < 0):
        script.set(sign, "-")
        script.set(size, -whole)
    digits = [size // 10**place % 10 for place in reversed(range(decimals))]
    return acs.string(acs.Text(sign), size // 10**decimals, ".", *digits)


class _Bars:
    def __init__(self, board: Board, length: int) -> None:
        self._board, self._length = board, length
        add = cache(lambda *arguments: board.add(_bar(length, *arguments)))
        self._textures = board.world.scripts.array(
            [add(length * notch // _NOTCHES, lit) for lit in (False, True) for notch in range(_NOTCHES + 1)]
        )

    def show(
        self, script: acs.Script, at: tuple[int, int], count: acs.Expr, typical: Ints, lit: acs.Value
    ) -> None:
        """A full bar is a little more than the most that the examples give."""
        (cell,) = self._board.cells((*at, at[0] + self._length, at[1] + _ROW))
        least, span = int(typical.min()), max(int(np.ptp(typical)) * 9 // 8, 1)
        coarser = max(span >> 16, 1)
        notch = script.local((count - least) // coarser * (_NOTCHES - 1) // (span // coarser) + 1)
        inside = (notch > 0) * notch - (notch > _NOTCHES) * (notch - _NOTCHES)
        self._board.show(script, cell, self._textures[inside + script.local(lit) * (_NOTCHES + 1)])


def _bar(length: int, filled: int, lit: bool) -> Image.Image:
    picture = Image.new("RGB", (length, _ROW), art.PANEL)
    picture.paste(art.EMBER, (0, 2, length, _ROW - 2))
    picture.paste(art.AMBER if lit else (83, 175, 71), (0, 2, filled, _ROW - 2))
    return picture
