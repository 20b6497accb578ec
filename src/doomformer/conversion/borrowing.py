"""A user's own PyTorch module, run as it is. A copy could lack its hooks or its adapters."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def borrowed(module: torch.nn.Module) -> Iterator[torch.dtype]:
    """In evaluation mode on the CPU, with floats of the type that this yields. All is put back after."""
    tensors = [(tensor, tensor.data) for tensor in (*module.parameters(), *module.buffers())]
    parts = [(part, part.training, dict(part._buffers.items())) for part in module.modules()]
    is_double = any(parameter.dtype == torch.float64 for parameter in module.parameters())
    dtype = torch.float64 if is_double else torch.float32
    try:
        for tensor, data in tensors:
            tensor.data = data.to("cpu", dtype if data.is_floating_point() else None, copy=True)
        module.eval()
        with torch.no_grad():
            yield dtype
    finally:
        for part, training, buffers in parts:
            if part.training != training:
                part.train(training)
            for name, buffer in buffers.items():
                part._buffers[name] = buffer
        for tensor, data in tensors:
            tensor.data = data
