"""The files of a data set, whether they lie in a folder or in a zip archive."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

# Deep enough for PyG's root/NAME/raw/.
_DEPTHS = "*", "*/*", "*/*/*"
# What zipfile raises for damage, for a password and for an unknown compression.
_ZIP_ERRORS = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError
_PACKERS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}


class File(NamedTuple):
    path: PurePosixPath
    open: Callable[[], IO[bytes]]

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def suffix(self) -> str:
        """In lower case, and beneath any compression."""
        last = self.path.suffix.lower()
        return PurePosixPath(self.path.stem).suffix.lower() if last in _PACKERS else last

    @contextmanager
    def unpacked(self) -> Iterator[IO[bytes]]:
        packer = _PACKERS.get(self.path.suffix.lower())
        with self.open() as stream:
            try:
                yield stream if packer is None else packer.open(stream)
            except (EOFError, gzip.BadGzipFile, zlib.error, lzma.LZMAError) as error:
                raise ValueError(f"cannot unpack {self.name!r}: {error}") from error

    @contextmanager
    def text(self, encoding: str = "utf-8-sig") -> Iterator[IO[str]]:
        try:
            with self.unpacked() as stream, io.TextIOWrapper(stream, encoding) as text:
                yield text
        except UnicodeError as error:
            raise ValueError(
                f"{self.name!r} is not text in {encoding.removesuffix('-sig').upper()}; save it as "
                "CSV in UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16"
            ) from error

    def lines(self, most_bytes: int = -1) -> list[tuple[int, str]]:
        """The lines that are not blank, with their numbers."""
        with self.unpacked() as stream:
            text = stream.read(most_bytes).decode("utf-8-sig", "replace")
        return [(number, line) for number, line in enumerate(text.splitlines(), 1) if line.strip()]

    def error(self, numbered: tuple[int, str], expected: str) -> ValueError:
        number, line = numbered
        return ValueError(f"line {number} of {self.name!r} should be {expected}, not {line[:40]!r}")


def on_disk(path: Path) -> File:
    return File(PurePosixPath(path.as_posix()), lambda: path.open("rb"))


def existing(name: Any) -> File:
    path = Path(name).expanduser()
    if path.is_dir():
        raise ValueError(f"{str(path)!r} is a folder, and a file is needed")
    if not path.exists():
        raise ValueError(f"there is no file {str(path)!r}")
    return on_disk(path)


def _is_hidden(parts: tuple[str, ...]) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in parts)


def in_folder(folder: Path) -> list[File]:
    paths = sorted(path for depth in _DEPTHS for path in folder.glob(depth))
    return [
        on_disk(p) for p in paths if not _is_hidden(p.relative_to(folder).parts) and p.is_file()
    ]


@contextmanager
def in_zip(path: Path) -> Iterator[list[File]]:
    """Nothing is unpacked to disk."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = (member for member in archive.infolist() if not member.is_dir())
            files = (File(PurePosixPath(m.filename), partial(archive.open, m)) for m in members)
            yield [file for file in files if not _is_hidden(file.path.parts)]
    except _ZIP_ERRORS as error:
        raise ValueError(f"cannot read the archive {str(path)!r}: {error}") from error


def siblings(files: list[File], main: File) -> dict[str, File]:
    """What lies beside or below a file, by relative path."""
    near = (file for file in files if file.path.is_relative_to(main.path.parent))
    return {str(file.path.relative_to(main.path.parent)): file for file in near}


def require(files: dict[str, File], names: list[str]) -> None:
    missing = [name for name in names if name not in files]
    if missing:
        raise ValueError(f"the data set lacks {', '.join(map(repr, missing))}")
