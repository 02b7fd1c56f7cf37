"""What the scripts share: options, data, the loop that keeps the best epoch, and tables."""

import argparse
import copy
import os
import statistics
import sys
from pathlib import Path

import torch


def parse(description, arguments=None, **defaults):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="a few seconds' worth, as a check")
    parser.add_argument("--pictures", type=Path, default=Path("pictures"), help="a folder for them")
    for name, value in defaults.items():
        parser.add_argument(
            f"--{name}", type=type(value), default=value, help=f"default: {value!r}"
        )
    return parser.parse_args(arguments)


def data_file(relative):
    path = Path(os.environ.get("EDGEWISE_DATA", "."), relative)
    if not path.exists():
        sys.exit(f"This needs {relative}, in the folder that EDGEWISE_DATA names.")
    return path


def benchmark(folder, name):
    """The local copy if there is one, or else the name, which edgewise downloads."""
    return data_file(f"{folder}/{name}") if "EDGEWISE_DATA" in os.environ else name


def picture_file(options, name):
    options.pictures.mkdir(parents=True, exist_ok=True)
    return options.pictures / name


def train(model, optimizer, losses, validate, epochs, patience=None, anneals=False):
    """`losses()` gives an epoch's. The model ends at the epoch where `validate()` was least.

    With `anneals`, the learning rate falls to 0 along a cosine.
    """
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs) if anneals else None
    least = best_state = best_epoch = None
    for epoch in range(epochs):
        model.train()
        for loss in losses():
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        if schedule:
            schedule.step()
        model.eval()
        with torch.no_grad():
            error = validate()
        if least is None or error < least:
            least, best_state, best_epoch = error, copy.deepcopy(model.state_dict()), epoch
        elif patience and epoch - best_epoch >= patience:
            break
    model.load_state_dict(best_state)


def accuracy(logits, labels):
    return 100 * (logits.argmax(1) == labels).float().mean().item()


def spread(values):
    return f"{statistics.mean(values):.1f} ± {statistics.pstdev(values):.1f}"


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*names):
    print_row(*names)
    print_row(*["---"] * len(names))
