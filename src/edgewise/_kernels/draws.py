"""The counter-based generator behind dropout, the same on every back end.

A draw is a hash of a position and two random salts, so backward repeats it and no mask is stored.
"""

from typing import Any, NamedTuple

import torch

DRAW_RANGE = 1 << 24


def new_salts(heads: int, device: torch.device) -> torch.Tensor:
    """Two for each head, from torch's generator."""
    return torch.randint(-(2**31), 2**31 - 1, (2, heads), dtype=torch.int32, device=device)


# Triton would evaluate annotations that are not quoted.
def draw(counter: "Any", first_salt: "Any", second_salt: "Any") -> "Any":
    """A uniform integer below DRAW_RANGE, from int32 inputs whose products wrap.

    Only operators appear here, so that torch, Numba and Triton can all run it.
    The masks turn arithmetic shifts into logical ones.
    """
    bits = first_salt + counter
    bits = (bits ^ ((bits >> 16) & 0xFFFF)) * 0x21F0AAAD
    bits = (bits ^ ((bits >> 15) & 0x1FFFF) ^ second_salt) * 0x735A2D97
    bits = (bits ^ ((bits >> 15) & 0x1FFFF)) * 0x7FEB352D
    return (bits >> 8) & 0xFFFFFF


def threshold_and_gain(rate: float) -> tuple[int, float]:
    """A draw below the threshold is dropped, and what is kept is multiplied by the gain."""
    return round(float(rate) * DRAW_RANGE), 1 / (1 - float(rate)) if rate < 1 else 0.0


class Dropping(NamedTuple):
    """One use of dropout on the CPU. The default keeps everything."""

    first_salt: int = 0
    second_salt: int = 0
    threshold: int = 0
    gain: float = 1.0


def new_dropping(rate: float) -> Dropping:
    if not rate:
        return Dropping()
    (first,), (second,) = new_salts(1, torch.device("cpu")).tolist()
    return Dropping(first, second, *threshold_and_gain(rate))
