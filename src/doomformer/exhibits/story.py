"""A pretrained language model tells a story in DOOM."""

from dataclasses import dataclass, replace

from doomformer.compiler.planning import Option, plan
from doomformer.errors import RangeError
from doomformer.exhibits.names import Request, Show, write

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


def prepare(request: Request) -> tuple[Request, Option]:
    """What the story will take. The games are slow to load, so all that can be refused is refused here."""
    net = request.net
    room = net.context - len(net.encode(request.prompt)) + 1
    net.check_temperature(request.temperature)
    if request.letters and request.letters > room:
        raise RangeError(
            f"the context of {net.context} has room for {room} tokens after this prompt; "
            "ask for fewer, or shorten the prompt"
        )
    planned = plan(net, opt=request.opt)
    option = planned.map if planned.map.fits else planned.tiles
    if not option.fits:
        raise RangeError(f"cannot run this model: {option.obstacle}; close other programs or try `demo`")
    return replace(request, letters=request.letters or min(TOKENS, room)), option


def tell(request: Request, show: Show) -> Story:
    pieces: list[str] = []

    def keep(piece: str) -> None:
        pieces.append(piece)
        show(piece)

    written = write(request, "auto", keep)
    seconds = 1 / written.tokens_per_second
    return Story(written.text, len(pieces) - 1, written.exact, written.seed, written.maps, seconds)
