"""Named tensors, as a checkpoint and a model's weights hold them."""

import torch
from safetensors.torch import save
from torch import Tensor


def packed(tensors: dict[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    """Copies, because safetensors refuses tied weights."""
    plain = torch.contiguous_format
    return save(
        {n: t.detach().cpu().clone(memory_format=plain) for n, t in tensors.items()}, metadata
    )


def under(prefix: object, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    start = f"{prefix}/"
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}
