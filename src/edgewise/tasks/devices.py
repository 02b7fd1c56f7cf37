"""Where training runs."""

import os

import torch


def choose_device(name: str | torch.device | None) -> torch.device:
    """The device named, or else a GPU if there is one."""
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if str(name) == "cuda" and "LOCAL_RANK" in os.environ:  # under torchrun, a GPU for each worker
        name = f"cuda:{os.environ['LOCAL_RANK']}"
    name = str(name)
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    available = ["cpu", *(["cuda", *gpus] if gpus else [])]
    if name.lower() not in available:
        raise ValueError(
            f"the device {name!r} is not available; choose from {', '.join(available)}"
        )
    return torch.device(name.lower())
