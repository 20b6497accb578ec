"""A pretrained language model tells a story in DOOM."""

from dataclasses import dataclass, replace

from doomformer.errors import RangeError
from doomformer.exhibits.names import Request, Show, write
from doomformer.runtime.text import TextBrain

TOKENS = 48


@dataclass(frozen=True)
class Story:
    text: str
    tokens: int
    """Those that follow the prompt."""
    exact: bool
    seed: int
    maps: int
    seconds_per_token: float


def prepare(request: Request) -> Request:
    """The games are slow to load, so all that can be refused is refused here."""
    net, prompt = request.net, request.vocabulary.asking(request.prompt)
    room = net.context - len(net.encode(prompt)) + 1
    net.check_temperature(request.temperature)
    if request.letters and request.letters > room:
        raise RangeError(
            f"the context of {net.context} has room for {room} tokens after this prompt; "
            "ask for fewer, or shorten the prompt"
        )
    return replace(request, prompt=prompt, letters=request.letters or min(TOKENS, room))


def tell(request: Request, brain: TextBrain, show: Show) -> Story:
    pieces: list[str] = []

    def keep(piece: str) -> None:
        pieces.append(piece)
        show(piece)

    written = write(request, brain, keep)
    seconds = 1 / written.tokens_per_second
    return Story(written.text, len(pieces) - 1, written.exact, written.seed, written.maps, seconds)
