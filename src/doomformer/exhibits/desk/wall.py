"""The part of the board on which a language model's text appears."""

from itertools import accumulate

from doomformer.exhibits.desk.board import LETTER, NOTHING, Board, letter
from doomformer.exhibits.desk.pace import BODY
from doomformer.nets.transformer import Transformer
from doomformer.wad import acs
from doomformer.world import art
from doomformer.world.font import drawable

LEFT = 280
SHORT_TEXT = 48
"""A model with no more positions writes in large letters, and slowly enough to be read."""
_SPACE, _NEWLINE = 0, 1
"""The first two letters of a wall's alphabet."""


class Wall:
    """Rows of letters that wrap at spaces and scroll. A prompt is amber, and the dolls' text green."""

    def __init__(self, board: Board, net: Transformer) -> None:
        scripts, size = board.world.scripts, 2 if net.context <= SHORT_TEXT else 1
        width, height = LETTER[0] * size, LETTER[1] * size
        self._columns, self._rows = (BODY[2] - LEFT - 8) // width, (BODY[3] - BODY[1] - 4) // height
        board.plate.paste(art.BLACK, (LEFT, BODY[1], BODY[2], BODY[3]))
        left, top = LEFT + 4, BODY[1] + 4
        box = left, top, left + self._columns * width, top + self._rows * height
        cells = board.cells(box, self._columns, self._rows)

        pieces = [drawable(piece) for piece in _pieces(net)]
        alphabet = [" ", "\n", *sorted({c for piece in pieces for c in piece if not c.isspace()})]
        self._kinds = len(alphabet)
        textures = scripts.array(
            NOTHING if character.isspace() else board.add(letter(character, colour, size, art.BLACK))
            for colour in (art.GREEN, art.AMBER)
            for character in alphabet
        )
        codes = {character: code for code, character in enumerate(alphabet)}
        self._spelling = scripts.array(
            codes.get(character, _SPACE) for piece in pieces for character in piece
        )
        self._starts = scripts.array([0, *accumulate(map(len, pieces))])
        self._text, self._end, self._start = (
            scripts.array(len(cells) + 1),
            scripts.variable(),
            scripts.variable(),
        )
        self._put = self._putter(scripts)

        shown, script = scripts.array(len(cells)), board.world.every_tic()
        with script.count(len(cells)) as cell, script.if_(self._text[cell] != shown[cell]):
            script.set(shown[cell], self._text[cell])
            board.show(script, cell + cells.start, textures[shown[cell]])

    def begin(self, script: acs.Script, keep: acs.Expr) -> None:
        """A new text, below the last or else in its place."""
        with script.if_(keep):
            script.do(acs.execute_with_result(self._put, _NEWLINE, 0))
            script.set(self._start, self._end)
        with script.count(len(self._text), start=self._start) as cell:
            script.set(self._text[cell], _SPACE)
        script.set(self._end, self._start)

    def put(self, script: acs.Script, token: acs.Expr, given: bool) -> None:
        with script.count(self._starts[token + 1], start=self._starts[token]) as at:
            script.do(acs.execute_with_result(self._put, self._spelling[at], given * self._kinds))

    def _putter(self, scripts: acs.Module) -> acs.Script:
        script, text, end, columns = scripts.script(args=2), self._text, self._end, self._columns
        code, colour = script.args
        with script.if_(code == _NEWLINE):
            script.set(end, (end + columns - 1) // columns * columns)
        with script.if_(end >= columns * self._rows):
            with script.count(len(text)) as cell:
                script.set(text[cell], text[cell + columns])
            script.set(end, end - columns)
            script.set(self._start, (self._start - columns) * (self._start > 0))
        with script.if_((code == _NEWLINE) | ((code == _SPACE) & (end % columns == 0))):
            script.stop()
        # The last column stays empty: a word that reaches it moves to the next row.
        script.set(text[end], (code + colour) * (code != _SPACE))
        script.set(end, end + 1)
        with script.if_((end % columns == 0) & (code != _SPACE)):
            length = script.local(1)
            with script.while_((text[end - length - 1] != _SPACE) & (length < columns // 2)):
                script.set(length, length + 1)
            script.do(acs.execute_with_result(script, _NEWLINE, 0))
            with script.count(length) as cell:
                script.set(text[end + cell], text[end - length + cell])
                script.set(text[end - length + cell], _SPACE)
            script.set(end, end + length)
        return script


def _pieces(net: Transformer) -> list[str]:
    """What each token adds to a text."""
    if (vocabulary := net.vocabulary) is None:
        return [f"{token} " for token in range(net.tokens)]
    # A text's first space is dropped, so each piece is read after a letter.
    letters = [token for token, piece in enumerate(vocabulary.pieces) if piece.isalpha()]
    lead = letters[:1] if vocabulary.unit == "subwords" else []
    skipped, gap = len(vocabulary.decode(lead)), " " * (vocabulary.unit == "words")
    return [
        ""
        if token in (vocabulary.start, vocabulary.end)
        else gap + vocabulary.decode([*lead, token])[skipped:]
        for token in range(net.tokens)
    ]
