"""A user's own PyTorch module, run as it is. A copy could lack its hooks or its adapters."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import torch


@contextmanager
def borrowed(module: torch.nn.Module) -> Iterator[torch.dtype]:
    """In evaluation mode on the CPU, with floats of the type that this yields. All is put back after."""
    parts = list(module.modules())
    modes = [(part, part.training) for part in parts if hasattr(part, "training")]  # a frozen one has none
    slots: list[tuple[Any, str, torch.Tensor]] = [
        (store, name, tensor)
        for part in parts
        for store in (part._parameters, part._buffers, vars(part))
        for name, tensor in store.items()
        if isinstance(tensor, torch.Tensor)
    ]
    is_double = any(parameter.dtype == torch.float64 for parameter in module.parameters())
    dtype = torch.float64 if is_double else torch.float32
    try:
        with torch.inference_mode(False), torch.no_grad():
            for store, name, tensor in slots:
                copy = tensor.detach().to("cpu", dtype if tensor.is_floating_point() else None, copy=True)
                store[name] = (
                    torch.nn.Parameter(copy, False) if isinstance(tensor, torch.nn.Parameter) else copy
                )
            with suppress(NotImplementedError):  # an exported module has no modes
                module.eval()
            yield dtype
    finally:
        for part, training in modes:
            if part.training != training:
                part.train(training)
        for store, name, tensor in slots:
            store[name] = tensor
