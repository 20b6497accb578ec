"""DOOM writes level names."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from doomformer.circuit.builder import Weights
from doomformer.errors import InputError
from doomformer.exhibits.verdict import all_exact
from doomformer.nets.transformer import Transformer, Vocabulary, Writer
from doomformer.runtime.brain import Brain
from doomformer.runtime.compiling import compile
from doomformer.runtime.readout import ReadoutOnly
from doomformer.runtime.text import TextBrain

LOOP_LETTERS = 60
Show = Callable[[str], object]


@dataclass(frozen=True)
class Request:
    net: Transformer
    prompt: str
    temperature: float
    seed: int
    letters: int | None
    opt: int
    weights: Weights = "auto"

    @property
    def vocabulary(self) -> Vocabulary:
        if self.net.vocabulary is None:
            raise InputError("this transformer has no vocabulary, so it cannot write; choose another --model")
        return self.net.vocabulary


@dataclass(frozen=True)
class Written:
    text: str
    """A name a line."""
    in_training: list[bool]
    """For each name."""
    exact: bool
    seed: int
    tokens: int
    """The passes that were run and checked."""
    maps: int
    tics_per_token: int
    tokens_per_second: float
    host_writes: int | None = None
    host_reads: int | None = None


def write(request: Request, brain: TextBrain, show: Show) -> Written:
    """One name. Python feeds each chosen token back, and closes the brain."""
    net, vocabulary = request.net, request.vocabulary
    tokens = net.encode(request.prompt).tolist()
    with brain:
        stream = brain.stream(request.prompt, request.temperature, request.seed, request.letters)
        brain.start()
        start = time.perf_counter()
        show(vocabulary.decode(tokens))
        for token in stream:
            show(vocabulary.decode([*tokens, token]).removeprefix(vocabulary.decode(tokens)))
            tokens.append(token)
        seconds = time.perf_counter() - start
        return _written(request, brain, vocabulary.decode(tokens), len(tokens) - 1, seconds)


def loop(request: Request, until_end: bool, show: Show) -> Written:
    """The dolls feed each token back, and the host only watches."""
    writer = _writer(request, until_end)
    with (
        compile(writer, request.opt, weights=request.weights, mode="map") as brain,
        ReadoutOnly(brain) as spectator,
    ):
        start, pieces = time.perf_counter(), []
        for piece in _watched(writer, spectator, request.letters or (10**9 if until_end else LOOP_LETTERS)):
            show(piece)
            pieces.append(piece)
        seconds = time.perf_counter() - start
        return _written(
            request, brain, "".join(pieces), len(pieces), seconds, spectator.writes, spectator.reads
        )


def film(request: Request, written: Written, path: Path) -> None:
    """The dolls as they read the first name again, a token a tic."""
    from doomformer.film.dolls import Moment, record

    net, name = request.net, written.text.split("\n")[0]
    rows = net.inputs(net.encode("").tolist() + request.vocabulary.encode(name)[: net.context - 1])

    def caption(moment: Moment) -> str:
        # The dolls answer each token with the next.
        shown = (
            name if moment.index + 1 == len(rows) else request.vocabulary.decode(rows[: moment.index + 2, 0])
        )
        return f"A transformer writes a name\n{shown}"

    record(net, rows, path, caption=caption)


def _writer(request: Request, until_end: bool) -> Writer:
    return Writer(request.net, request.prompt, request.temperature, request.seed, endless=not until_end)


def _watched(writer: Writer, spectator: ReadoutOnly, tics: int) -> Iterator[str]:
    for tic in range(tics):
        values = spectator.watch()
        if not values["running"]:
            return
        yield "\n" * (tic > 0 and values["position"].item() == 0) + writer.vocabulary.decode(
            [int(values["token"])]
        )


def _written(request: Request, brain: Brain, text: str, run: int, seconds: float, *commands: int) -> Written:
    """`run` is the number of passes that the text rests on."""
    info, seen = brain.info, [request.net.has_seen(name) for name in text.split("\n")]
    exact, pace = all_exact(info.passes, run), info.passes / seconds
    return Written(text, seen, exact, request.seed, info.passes, info.maps, info.tics, pace, *commands)
