"""Packed sequences have shapes that depend on their lengths, which `torch.export` cannot follow."""

from typing import Any

import torch

_RECURRENT = "gru", "lstm", "rnn_relu", "rnn_tanh"


@torch.library.custom_op("doomformer::with_lengths", mutates_args=())
def with_lengths(x: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
    """Tells the recurrent layer that reads the result where its sequence ends."""
    return x.clone()


with_lengths.register_fake(lambda x, _: x.clone())


class Padded(torch.overrides.TorchFunctionMode):
    """Keeps a batch of one sequence padded, where the model packs it."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(function, "__name__", "")
        if name == "_pack_padded_sequence":
            x, self._lengths, batch_first = args
            return x.select(int(not batch_first), 0), torch.tensor([1])
        if name == "_pad_packed_sequence":
            x, _, batch_first, padding, _ = args
            past = torch.arange(len(x))[:, None] >= self._lengths
            return (x + past * padding if padding else x).unsqueeze(int(not batch_first)), self._lengths
        if name in _RECURRENT and isinstance(args[3], list):
            y, *state = function(with_lengths(args[0][:, None], self._lengths), *args[2:], False)
            return y[:, 0], *state
        return function(*args, **kwargs or {})
