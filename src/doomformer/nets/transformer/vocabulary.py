"""Text to token ids and back."""

import codecs
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from importlib import import_module
from itertools import pairwise
from typing import Any, Literal, Self, get_args

from doomformer.errors import InputError
from doomformer.extras import require

Unit = Literal["characters", "words", "subwords"]
END = "<end>"
UNKNOWN = "<unknown>"
BYTE_TOKENS = range(3, 259)
"""Where SentencePiece has a token for each byte, to spell the characters that have no piece."""


@dataclass(frozen=True)
class Vocabulary:
    """Token i is `pieces[i]`. A text is fed as `start`, then its pieces, and is over at `end`."""

    pieces: Sequence[str]
    unit: Unit = "characters"
    """Subwords grow from characters: the adjacent pair that joins into the earliest piece goes first."""
    start: int = 0
    end: int = 0
    unknown: int | None = None
    """The token for what is not among the pieces. Without one, that is an error."""
    upper: bool = False
    """Whether text is put in capitals first."""
    spaced: bool = False
    """Whether a space goes before the text, so that its first word is spelled as any other."""

    def __new__(cls, *_: Any, **fields: Any) -> "Vocabulary":
        """Saved fields give back the class that saved them."""
        kinds = {"scores": ScoredVocabulary, "tokenizer": TokenizerVocabulary}
        return super().__new__(next((kind for field, kind in kinds.items() if field in fields), cls))

    def __post_init__(self) -> None:
        object.__setattr__(self, "pieces", tuple(self.pieces))
        if self.unit not in get_args(Unit):
            raise InputError(f"a vocabulary of {self.unit!r}? Choose from {', '.join(get_args(Unit))}")
        if not all(isinstance(piece, str) for piece in self.pieces):
            raise InputError("a vocabulary's pieces must be strings")
        if any(token not in range(len(self)) for token in (self.start, self.end, self.unknown or 0)):
            raise InputError(f"start, end and unknown must be tokens; give numbers below {len(self)}")

    @classmethod
    def of(
        cls,
        texts: Iterable[str],
        unit: Unit = "characters",
        *,
        size: int = 256,
        unknown: bool = False,
        upper: bool = False,
    ) -> Self:
        """END, UNKNOWN if wanted, and all that the texts need. Subwords are added until there are `size`."""
        words = Counter(part for text in texts for part in _split(text.upper() if upper else text, unit))
        pieces = [END, *[UNKNOWN] * unknown, *sorted(words if unit == "words" else set("".join(words)))]
        if unit == "subwords":
            pieces += _learn_merges(words, size - len(pieces))
        return cls(pieces, unit, unknown=1 if unknown else None, upper=upper)

    def __len__(self) -> int:
        return len(self.pieces)

    def opening(self, text: str) -> list[int]:
        """The tokens of a sequence that begins with this text."""
        return [self.start, *self.encode(text)]

    def asking(self, question: str) -> str:
        """The text that a chat model answers. Any other model just goes on from the question."""
        return question

    def encode(self, text: str) -> list[int]:
        text = f" {text}" if self.spaced and text else text
        text = text.upper() if self.upper else text
        if self.unit == "subwords":
            parts = [piece for stretch in self._stretches(text) for piece in self._subwords(stretch)]
        else:
            parts = _split(text, self.unit)
        return [token for part in parts for token in self._spell(part)]

    def decode(self, tokens: Iterable[int]) -> str:
        """A character whose last byte has yet to come is left out, so that a text only grows."""
        parts = (
            bytes([self._bytes.index(int(token))])
            if int(token) in self._bytes
            else self.pieces[token].encode()
            for token in tokens
            if token not in (self.start, self.end)
        )
        data = (b" " if self.unit == "words" else b"").join(parts)
        return codecs.getincrementaldecoder("utf-8")("replace").decode(data).removeprefix(" " * self.spaced)

    @cached_property
    def _bytes(self) -> range:
        """The byte tokens, if there are any. The piece of each is what its byte reads as alone."""
        alone = tuple(bytes(range(256)).decode("ascii", "replace"))
        return BYTE_TOKENS if self.pieces[BYTE_TOKENS.start : BYTE_TOKENS.stop] == alone else range(0)

    @cached_property
    def _ids(self) -> dict[str, int]:
        special = {self.start, self.end, *self._bytes}
        return {piece: token for token, piece in enumerate(self.pieces) if token not in special}

    @cached_property
    def _neighbours(self) -> set[tuple[str, str]]:
        return {pair for piece in self._ids for pair in pairwise(piece)}

    def _rank(self, token: int) -> float:
        return token

    def _spell(self, part: str) -> list[int]:
        if part in self._ids:
            return [self._ids[part]]
        if self._bytes and (data := part.encode(errors="ignore")):
            return [self._bytes[byte] for byte in data]
        if self.unknown is not None:
            return [self.unknown]
        known = "".join(piece for piece in self._ids if len(piece) == 1 and piece.isprintable())
        remedy = "use other words" if self.unit == "words" else f"keep to {known!r}"
        raise InputError(f"the model does not know {part!r}; {remedy}")

    def _stretches(self, text: str) -> Iterator[str]:
        """The text, cut wherever no piece could span the cut. That keeps merging quick."""
        cuts = (at for at, pair in enumerate(pairwise(text), 1) if pair not in self._neighbours)
        return (text[start:stop] for start, stop in pairwise([0, *cuts, len(text)]))

    def _subwords(self, word: str) -> list[str]:
        parts = list(word)
        while joins := [
            (self._rank(self._ids[a + b]), at)
            for at, (a, b) in enumerate(pairwise(parts))
            if a + b in self._ids
        ]:
            _, at = min(joins)
            parts[at : at + 2] = [parts[at] + parts[at + 1]]
        return parts


@dataclass(frozen=True, kw_only=True)
class ScoredVocabulary(Vocabulary):
    """SentencePiece's: the pair that joins into the piece with the highest score goes first."""

    scores: Sequence[float]

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "scores", tuple(map(float, self.scores)))
        if len(self.scores) != len(self):
            raise InputError(f"a vocabulary has {len(self.scores)} scores; give one for each of its pieces")

    def _rank(self, token: int) -> float:
        return -self.scores[token]


@dataclass(frozen=True, kw_only=True)
class TokenizerVocabulary(Vocabulary):
    """A Hugging Face model's own tokenizer, which the `tokenizers` library runs."""

    tokenizer: str
    """As in tokenizer.json."""
    chat: Sequence[str] = ()
    """What its chat template puts before and after a user's message."""

    def __getstate__(self) -> dict[str, Any]:
        return asdict(self)

    @cached_property
    def _library(self) -> Any:
        require("tokenizers", "hf")
        return import_module("tokenizers").Tokenizer.from_str(self.tokenizer)

    def opening(self, text: str) -> list[int]:
        """Only some tokenizers begin a text with the start token, and a chat template has its own."""
        is_chat = bool(self.chat) and text.startswith(self.chat[0])
        return self._tokens(text, not is_chat) or [self.start]

    def asking(self, question: str) -> str:
        return question.join(self.chat) if self.chat else question

    def encode(self, text: str) -> list[int]:
        return self._tokens(text, False)

    def decode(self, tokens: Iterable[int]) -> str:
        return str(self._library.decode(list(map(int, tokens)))).rstrip("\N{REPLACEMENT CHARACTER}")

    def _tokens(self, text: str, framed: bool) -> list[int]:
        valid = text.encode(errors="ignore").decode()
        return list(self._library.encode(valid, add_special_tokens=framed).ids)


def _split(text: str, unit: Unit) -> list[str]:
    """A subword never spans words, and takes the space before it."""
    if unit == "subwords":
        first, *others = text.split(" ")
        return [first, *(f" {word}" for word in others)]
    return text.split() if unit == "words" else list(text)


def _learn_merges(words: Counter[str], count: int) -> list[str]:
    """Byte-pair encoding: join the most frequent adjacent pair, again and again."""
    spellings = {word: list(word) for word in words}
    merges: list[str] = []
    while len(merges) < count:
        pairs: Counter[str] = Counter()
        for word, parts in spellings.items():
            for a, b in pairwise(parts):
                pairs[a + b] += words[word]
        if not pairs:
            break
        best = max(pairs, key=pairs.__getitem__)
        merges += [best] * (best not in merges)
        for parts in spellings.values():
            for at in range(len(parts) - 1):
                if parts[at + 1 :] and parts[at] + parts[at + 1] == best:
                    parts[at : at + 2] = [best]
    return merges
