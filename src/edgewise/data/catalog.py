"""From what a user calls a data set to the data set."""

from dataclasses import replace
from pathlib import Path

from edgewise.data.collection import prepare
from edgewise.data.dataset import Dataset
from edgewise.data.files import File, in_folder, in_zip, on_disk, siblings
from edgewise.data.gin_text import FOLD_NAMES, is_gin_text, read_gin_text
from edgewise.data.karate import load_karate
from edgewise.data.planetoid import is_planetoid, read_planetoid
from edgewise.data.tu import is_tu, read_tu

_BUILT_IN = {"karate": load_karate}
_FORMATS = "Planetoid (ind.NAME.graph, ...), TU (NAME_A.txt, ...) or GIN text (NAME.txt)"


def load_dataset(name_or_path: str | Path, seed: int = 0) -> Dataset:
    """A built-in name, or a folder, zip or file in the Planetoid, TU or GIN text format.

    Many graphs are split into ten folds. `seed` chooses the one to test on; the next validates.
    """
    if isinstance(name_or_path, str) and name_or_path.lower() in _BUILT_IN:
        return _BUILT_IN[name_or_path.lower()]()
    path = Path(name_or_path).expanduser()
    if path.is_dir():
        files = in_folder(path)
        mains = _main_files(files) or [file for file in files if _is_zip(file.name)]
        main = _only(path, mains)
        return (
            load_dataset(Path(main.path), seed) if _is_zip(main.name) else _read(main, files, seed)
        )
    if not path.is_file():
        raise ValueError(
            f"{str(path)!r} is not a folder, a file or a built-in data set ({', '.join(_BUILT_IN)})"
        )
    if _is_zip(path.name):
        with in_zip(path) as files:
            return _read(_only(path, _main_files(files)), files, seed)
    beside = [*path.parent.iterdir(), *(path.parent / name for name in FOLD_NAMES)]
    return _read(on_disk(path), [on_disk(file) for file in beside if file.is_file()], seed)


def _is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


def _main_files(files: list[File]) -> list[File]:
    """One for each data set."""
    named = [file for file in files if is_planetoid(file) or is_tu(file)]
    return named or [file for file in files if is_gin_text(file)]


def _only(path: Path, mains: list[File]) -> File:
    if not mains:
        raise ValueError(f"{str(path)!r} holds no data set in the format {_FORMATS}")
    if len(mains) > 1:
        names = ", ".join(repr(str(file.path)) for file in mains[:3])
        raise ValueError(f"{str(path)!r} holds {len(mains)} data sets; name one, such as {names}")
    return mains[0]


def _read(main: File, files: list[File], seed: int) -> Dataset:
    near = siblings(files, main)
    if is_planetoid(main):
        return read_planetoid(main, near)
    if is_tu(main):
        return replace(prepare(read_tu(main, near), seed), first_id=1)
    return prepare(read_gin_text(main, near), seed)
