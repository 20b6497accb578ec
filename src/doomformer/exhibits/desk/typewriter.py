"""A desk for a language model: ready beginnings, a keyboard, and the text as it is written.

A script does what Python does in `generate`: it gives the dolls a token, its position and a noise for each
token. The dolls add the noise to the logits and take the argmax, which the script carries back as the next.
"""

from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate

import numpy as np

from doomformer.backend.boot import BOOT_TICS
from doomformer.errors import InputError
from doomformer.exhibits import questions
from doomformer.exhibits.desk.board import Board, key
from doomformer.exhibits.desk.dolls import FIRST_TIC, Dolls
from doomformer.exhibits.desk.pace import BODY, BUTTON, Pace
from doomformer.exhibits.desk.wall import LEFT, SHORT_TEXT, Wall
from doomformer.nets.transformer import Transformer, Writer
from doomformer.wad import acs

MOST_PROMPTS = 6
_QUANTILES = 256
_KEYS, _KEY, _PROMPT_ROW = 11, 24, 24
_MOST_KEYS = 44
_PAUSE, _SLOWEST_TOKEN = 50, 5
_STORIES = "Once upon a time", "One day, a little dog", "Lily and Tom went to", "There was a big, red", ""
_QUESTIONS = "What does IDDQD do?", "Who made DOOM?", "What is MAP07 called?", "How much health has an imp?"
_TITLES = "", "THE ", "HELL", "TOWER OF "


def ready_prompts(net: Transformer) -> list[str]:
    """Those of a few common beginnings that the model can spell."""
    vocabulary, prompts = net.vocabulary, []
    if vocabulary is None or vocabulary.unit == "words":
        return list(_QUESTIONS) if _answers_questions(net) else [""]
    for prompt in _TITLES if net.context <= SHORT_TEXT else _STORIES:
        with suppress(InputError):
            if (tokens := net.encode(prompt)).size < net.context and vocabulary.unknown not in tokens[1:]:
                prompts.append(prompt)
    return prompts


def opening(net: Transformer, prompt: str) -> list[int]:
    """Its tokens. The `ask` model reads a question as the `ask` command gives it."""
    if net.vocabulary and _answers_questions(net):
        words = questions.read(prompt, set(net.vocabulary.pieces))
        return list(net.encode(questions.prompt(words, net.vocabulary)))
    return list(net.encode(prompt if prompt or net.vocabulary else [0]))


def _answers_questions(net: Transformer) -> bool:
    marks = {questions.ASKED, *questions.NO_ANSWER.split()}
    return bool(net.vocabulary and net.vocabulary.unit == "words" and marks <= set(net.vocabulary.pieces))


class Typewriter:
    def __init__(
        self,
        board: Board,
        dolls: Dolls,
        pace: Pace,
        net: Transformer,
        prompts: Sequence[str],
        temperature: float,
    ) -> None:
        self._board, self._dolls, self._pace, self._net = board, dolls, pace, net
        scripts = board.world.scripts
        self._wall = Wall(board, net)
        self._prompt = scripts.array(net.context)
        self._length, self._asked = scripts.variable(1), scripts.variable()
        """How many tokens the beginning has, and 1 to start writing after it, or 2 only to show it."""
        openings = [opening(net, prompt) for prompt in prompts]
        self._choose = self._chooser(openings)
        for row, prompt in enumerate(prompts):
            top = BODY[1] + row * _PROMPT_ROW
            label = prompt if prompt.endswith("?") else f"{prompt.rstrip()}…" if prompt else "anything"
            with board.button(label, (8, top, LEFT - 8, top + _PROMPT_ROW)) as press:
                press.do(acs.execute_with_result(self._choose, row))
                self._ask(press, 1)
        self._keyboard(BODY[1] + len(prompts) * _PROMPT_ROW)
        self._write(len(prompts), temperature)

    def _ask(self, script: acs.Script, what: int) -> None:
        script.set(self._board.touched, 1)
        script.set(self._asked, what)

    def _chooser(self, openings: list[list[int]]) -> acs.Script:
        scripts = self._board.world.scripts
        tokens = scripts.array([token for opening in openings for token in opening])
        starts, script = scripts.array([0, *accumulate(map(len, openings))]), scripts.script(args=1)
        first = starts[script.args[0]]
        script.set(self._length, starts[script.args[0] + 1] - first)
        with script.count(self._length) as at:
            script.set(self._prompt[at], tokens[first + at])
        return script

    def _keyboard(self, top: int) -> None:
        """Only where a key is a token. What is typed after a text begins a new one."""
        board, net, vocabulary = self._board, self._net, self._net.vocabulary
        special = (vocabulary.start, vocabulary.end, vocabulary.unknown) if vocabulary else ()
        names = {
            t: vocabulary.pieces[t] if vocabulary else str(t) for t in range(net.tokens) if t not in special
        }
        tokens = sorted(names, key=lambda token: not names[token].isalpha())
        rows = min((BODY[3] - top) // _KEY, _MOST_KEYS // _KEYS)
        if (vocabulary and vocabulary.unit != "characters") or not rows:
            return
        tokens, top = tokens[: rows * _KEYS], BODY[3] - rows * _KEY
        for at, token in enumerate(tokens):
            corner = 8 + at % _KEYS * _KEY, top + at // _KEYS * _KEY
            board.plate.paste(key(names[token].replace(" ", "_"), _KEY - 2, _KEY - 2), corner)
        keys, typing = board.world.scripts.array(tokens), board.world.scripts.variable()
        script = board.world.every_tic()
        script.set(typing, typing & (self._asked != 1) & board.touched)
        place = script.local((board.y - top) // _KEY * _KEYS + (board.x - 8) // _KEY)
        with script.if_(
            board.clicked & board.over((8, top, 8 + _KEYS * _KEY, BODY[3])) & (place < len(tokens))
        ):
            script.do(acs.ambient_sound("switches/normbutn"))
            script.set(self._length, typing * (self._length - 1) + 1)
            script.set(typing, 1)
            with script.if_(self._length < net.context):
                script.set(self._prompt[self._length], keys[place])
                script.set(self._length, self._length + 1)
            self._ask(script, 2)
        with board.button("WRITE", BUTTON[2]) as script:
            script.set(typing, 0)
            self._ask(script, 1)
        with board.button("DELETE", BUTTON[3]) as script:
            script.set(self._length, self._length - (self._length > 1))
            script.set(typing, 1)
            self._ask(script, 2)

    def _write(self, prompts: int, temperature: float) -> None:
        dolls, pace, net, wall = self._dolls, self._pace, self._net, self._wall
        inputs, scripts = dolls.netlist.inputs, self._board.world.scripts
        script, tics = scripts.script(kind=acs.OPEN), dolls.netlist.tics
        quantiles = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
        noise = scripts.array(net.noise(quantiles, temperature).tolist())
        turn, position, token, idle, finished = (script.local() for _ in range(5))
        goes_on = (self._asked == 0) & (dolls.hosted == 0)
        script.do(acs.execute_with_result(self._choose, 0))
        script.set(idle, _PAUSE)
        script.delay(FIRST_TIC)
        with script.while_(1):
            with script.while_((self._asked == 0) & ((pace.by_itself == 0) | (idle < _PAUSE))):
                script.set(idle, idle + 1)
                script.delay(1)
            with script.if_(self._asked == 0):
                script.do(acs.execute_with_result(self._choose, turn % prompts))
                script.set(turn, turn + 1)
            wall.begin(script, finished)
            with script.count(self._length) as at:
                wall.put(script, self._prompt[at], given=True)
            script.set(finished, self._asked != 2)
            script.set(self._asked, 0)
            script.set(position, 0)
            script.set(token, self._prompt[0])
            with script.while_(finished & goes_on & (position < net.context)):
                dolls.write_element(script, inputs["token"], 0, token)
                dolls.write_element(script, inputs["position"], 0, position)
                script.set(position, position + 1)
                with script.if_((position < self._length) & (pace.slow == 0)):
                    script.set(token, self._prompt[position])
                    script.delay(1 if dolls.netlist.pipelined else 2 * tics)
                with script.else_():
                    if net.sampling:
                        with script.count(net.tokens) as own:
                            dolls.write_element(
                                script, inputs["noise"], own, noise[acs.random(0, _QUANTILES - 1)]
                            )
                    self._await_the_choice(script)
                    script.set(token, dolls.chosen(dolls.netlist.values["y"]))
                    with script.if_(position < self._length):
                        script.set(token, self._prompt[position])
                    with script.else_(), script.if_(goes_on):
                        if net.vocabulary:
                            with script.if_(token == net.vocabulary.end):
                                script.set(position, net.context)
                        wall.put(script, token, given=False)
            script.set(idle, -_PAUSE * 2 * (net.context > SHORT_TEXT))

    def _await_the_choice(self, script: acs.Script) -> None:
        """A pass, or a whole round if the lever is down for any of it."""
        pace, netlist = self._pace, self._dolls.netlist
        tics = netlist.tics if netlist.pipelined else 2 * netlist.tics
        tics = max(tics, _SLOWEST_TOKEN * (self._net.context <= SHORT_TEXT))
        left, was_slow = script.local(0), script.local(-1)
        with script.do_while((left > 0) & (self._asked == 0)):
            with script.if_(pace.slow != was_slow):
                script.set(pace.clock, 0)
                script.set(left, tics + (was_slow > 0))
                with script.if_(pace.slow):
                    script.set(left, pace.beats * pace.beat_tics)
                script.set(was_slow, pace.slow)
            script.delay(1)
            script.set(left, left - 1)


def show_writer(board: Board, dolls: Dolls, pace: Pace, writer: Writer) -> None:
    """Its dolls feed themselves, a token a tic, so scripts only ask for a text and hang up its letters."""
    world, wall, values = board.world, Wall(board, writer.net), dolls.netlist.values
    idle, again = world.scripts.variable(), dolls.netlist.inputs["again"]
    with board.button("WRITE", BUTTON[2]) as press:
        press.set(board.touched, 1)
        dolls.write_element(press, again, 0, 1)
    script = world.every_tic()
    script.set(idle, idle + 1)
    with script.if_(dolls.element(values["running"], 0) & (acs.timer() >= BOOT_TICS)):
        script.set(idle, 0)
        with script.if_(dolls.element(values["position"], 0) == 0):
            wall.begin(script, acs.timer() > BOOT_TICS)
            with script.if_(dolls.hosted == 0):
                dolls.write_element(script, again, 0, 0)
        wall.put(script, script.local(dolls.element(values["token"], 0)), given=False)
    with script.if_(pace.by_itself & (idle > _PAUSE)):
        dolls.write_element(script, again, 0, 1)
