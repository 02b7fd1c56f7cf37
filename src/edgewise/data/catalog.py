"""From what a user calls a data set to the data set."""

from pathlib import Path

from edgewise.data.dataset import NodeDataset
from edgewise.data.karate import load_karate
from edgewise.data.planetoid import read_planetoid

_BUILT_IN = {"karate": load_karate}


def load_dataset(name_or_path: str | Path) -> NodeDataset:
    """A built-in name, or else a Planetoid folder."""
    if isinstance(name_or_path, str) and name_or_path.lower() in _BUILT_IN:
        return _BUILT_IN[name_or_path.lower()]()
    path = Path(name_or_path).expanduser()
    if not path.is_dir():
        raise ValueError(
            f"{str(path)!r} is neither a folder nor a built-in data set ({', '.join(_BUILT_IN)})"
        )
    return read_planetoid(path)
