"""Where training runs."""

import torch


def choose_device(name: str | torch.device | None) -> torch.device:
    """The device named, or else a GPU if there is one."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    name = str(name)
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    available = ["cpu", *(["cuda", *gpus] if gpus else [])]
    if name.lower() not in available:
        raise ValueError(
            f"the device {name!r} is not available; choose from {', '.join(available)}"
        )
    return torch.device(name.lower())
