"""Switches, sliders and lists, ten to a page."""

from functools import cache
from itertools import accumulate

import numpy as np
from PIL import Image, ImageDraw

from doomformer.arrays import Ints
from doomformer.exhibits.desk.board import LETTER, NOTHING, Board, caption, key
from doomformer.exhibits.desk.controls import Control
from doomformer.exhibits.desk.dolls import Dolls
from doomformer.exhibits.desk.pace import BODY, BUTTON, Pace
from doomformer.wad import acs
from doomformer.world import art

_ROWS, _HEIGHT = 10, 18
_NAME, _TRACK, _NUMBER, _DIGITS = 12, 216, 420, 9
_LENGTH, _KNOB = 200, 8
_EXAMPLES = 24
_HELP = (
    "Each marine below is a number: how far he stands along",
    "his lane. Aim at a lane to see its name, value and weights.",
)
_SWITCH, _SLIDER, _LIST = range(3)


class Sliders:
    def __init__(
        self, board: Board, dolls: Dolls, pace: Pace, controls: list[Control], rows: Ints | None
    ) -> None:
        """It runs through the settings that are nearest to `rows`, or else through made-up ones."""
        self._board, self._dolls, self._controls = board, dolls, controls
        scripts, count = board.world.scripts, len(controls)
        settings = _made_up(controls) if rows is None else np.transpose([c.nearest(rows) for c in controls])
        self.examples = np.zeros((len(settings), sum(control.inputs.size for control in controls)), np.int64)
        """The inputs that it runs through."""
        for control, own in zip(controls, settings.T, strict=True):
            self.examples[:, control.inputs] = control.values[own]

        self._first = scripts.array([0, *accumulate(len(control.texts) for control in controls)])
        self._now, self._page = scripts.array([-1] * count), scripts.variable()
        self._slots = min(count, _ROWS)
        self._pitch = min((BODY[3] - BODY[1]) // self._slots, 32)
        self._set = self._setter()
        self._draw()
        self._follow_the_pointer()
        self._run_by_itself(pace, scripts.array(settings.ravel().tolist()))
        if count <= 4:
            for row, text in enumerate(_HELP):
                board.label(text, (_NAME + 8, 168 + 20 * row, _NUMBER + 80, 188 + 20 * row))
        if count > _ROWS:
            with board.button("MORE INPUTS", BUTTON[2]) as script:
                script.set(self._page, (self._page + _ROWS) * (self._page + _ROWS < count))

    def _setter(self) -> acs.Script:
        """The script that puts a control at a setting, by a table of its dolls' values."""
        scripts, netlist = self._board.world.scripts, self._dolls.netlist
        ports = list(netlist.inputs.values())
        ends = np.cumsum([0, *(port.lo.size for port in ports)])
        numbers, table, starts, widths = (list[int]() for _ in range(4))
        for control in self._controls:
            dolls, digits = [], []
            for element, values in zip(control.inputs, control.values.T, strict=True):
                at = ends.searchsorted(element, "right") - 1
                dolls += ports[at].dolls.reshape(len(ports[at].dolls), -1)[:, element - ends[at]].tolist()
                digits += list(ports[at].split(values))
            starts.append(len(table))
            widths.append(len(dolls))
            numbers += self._dolls.number_of(np.array(dolls)).tolist()
            table += np.transpose(digits).ravel().tolist()
        first_doll = scripts.array([0, *accumulate(widths)])
        number, value, start = map(scripts.array, (numbers, table, starts))

        script = scripts.script(args=2)
        control_, setting = script.args
        with script.if_(setting != self._now[control_]):
            script.set(self._now[control_], setting)
            width = script.local(first_doll[control_ + 1] - first_doll[control_])
            with script.count(width) as doll:
                own = value[start[control_] + setting * width + doll]
                self._dolls.write(script, number[first_doll[control_] + doll], own)
        return script

    def _draw(self) -> None:
        board, scripts, controls = self._board, self._board.world.scripts, self._controls
        add = cache(lambda draw, *arguments: board.add(draw(*arguments)))
        width = _TRACK - _NAME - 14
        names = scripts.array(
            [board.add(caption(c.name, width, _HEIGHT, art.WHITE, align=1)) for c in controls]
        )
        tracks = scripts.array([add(*_look(c, at)) for c in controls for at in range(len(c.texts))])
        texts = scripts.array([text * (c.kind == "slider") for c in controls for text in c.texts])
        script = board.world.every_tic()
        for slot in range(self._slots):
            top = BODY[1] + slot * self._pitch + (self._pitch - _HEIGHT) // 2
            (name,) = board.cells((_NAME, top, _NAME + width, top + _HEIGHT))
            (track,) = board.cells((_TRACK, top, _TRACK + _LENGTH, top + _HEIGHT))
            number = board.cells((_NUMBER, top + 2, _NUMBER + _DIGITS * LETTER[0], top + 17), _DIGITS)
            control = self._page + slot
            with script.if_((control < len(controls)) & (self._now[control] >= 0)):
                board.show(script, name, names[control])
                board.show(script, track, tracks[self._first[control] + self._now[control]])
                board.print(script, number, texts[self._first[control] + self._now[control]])
            with script.else_():
                board.show(script, name, NOTHING)
                board.show(script, track, NOTHING)
                board.print(script, number, "")

    def _follow_the_pointer(self) -> None:
        """A slider stays in hand until the button is let go."""
        board, scripts = self._board, self._board.world.scripts
        kinds = scripts.array([("switch", "slider", "list").index(c.kind) for c in self._controls])
        in_hand, script = scripts.variable(-1), board.world.every_tic()
        box = _TRACK - _KNOB, BODY[1], _TRACK + _LENGTH + _KNOB, BODY[1] + self._slots * self._pitch
        with script.if_(board.clicked & board.over(box)):
            script.set(in_hand, self._page + (board.y - BODY[1]) // self._pitch)
        with script.if_((board.held == 0) | (in_hand >= len(self._controls))):
            script.set(in_hand, -1)
        with script.if_((in_hand >= 0) & (board.x >= 0)):
            script.set(board.touched, 1)
            last = script.local(self._first[in_hand + 1] - self._first[in_hand] - 1)
            with script.if_(kinds[in_hand] == _SLIDER):
                travel = _LENGTH - _KNOB
                notch = script.local(((board.x - _TRACK - _KNOB // 2) * last + travel // 2) // travel)
                inside = (notch > 0) * notch - (notch > last) * (notch - last)
                script.do(acs.execute_with_result(self._set, in_hand, inside))
            with script.else_():
                back = (kinds[in_hand] == _LIST) & (board.x < _TRACK + _LENGTH // 4)
                following = (self._now[in_hand] + 1 + back * (last - 1)) % (last + 1)
                script.do(acs.execute_with_result(self._set, in_hand, following))
                script.do(acs.ambient_sound("switches/normbutn"))
                script.set(in_hand, -1)

    def _run_by_itself(self, pace: Pace, settings: acs.Array) -> None:
        count = len(self._controls)
        with (
            pace.examples(len(settings) // count) as (script, example, share),
            script.count(count) as control,
        ):
            gap = script.local(settings[example * count + control] - self._now[control])
            script.do(acs.execute_with_result(self._set, control, self._now[control] + gap // share))


def _made_up(controls: list[Control]) -> Ints:
    """The first is the middle. Settings near it are the likeliest."""
    rng, last = np.random.default_rng(0), np.array([len(control.texts) - 1 for control in controls])
    is_slider = np.array([control.kind == "slider" for control in controls])
    shares = np.where(is_slider, rng.beta(2, 2, (_EXAMPLES, last.size)), rng.random((_EXAMPLES, last.size)))
    return np.vstack([last // 2, (shares * (last + 1)).astype(np.int64)])


def _look(control: Control, setting: int) -> tuple[object, ...]:
    """A function that draws it, and its arguments."""
    if control.kind == "slider":
        return _slider, round(setting / max(len(control.texts) - 1, 1) * (_LENGTH - _KNOB))
    if control.kind == "list":
        return key, f"< {control.texts[setting]} >", _LENGTH, _HEIGHT
    return key, "ON" if setting else "OFF", _LENGTH, _HEIGHT, bool(setting)


def _slider(knob: int) -> Image.Image:
    picture = Image.new("RGB", (_LENGTH, _HEIGHT), art.PANEL)
    pen = ImageDraw.Draw(picture)
    pen.rectangle((0, 7, _LENGTH - 1, 10), art.STEEL)
    pen.rectangle((0, 7, knob, 10), art.GREEN)
    pen.rectangle((knob, 1, knob + _KNOB - 1, _HEIGHT - 2), art.WHITE, art.SILVER)
    return picture
