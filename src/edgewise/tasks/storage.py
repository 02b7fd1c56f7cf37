"""Writing files so that each is whole or absent."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

FORMAT_VERSION = 2  # of the run folder
UNFINISHED = ".unfinished-"


def put_in_place(written: Path, path: Path) -> None:
    with written.open("r+b") as file:
        os.fsync(file.fileno())
    written.replace(path)


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A folder inside this one, so that a move out of it is atomic."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=UNFINISHED, dir=folder) as inner:
        yield Path(inner)


def write_whole(path: Path, content: bytes) -> None:
    with staging(path.parent) as folder:
        (folder / path.name).write_bytes(content)
        put_in_place(folder / path.name, path)
