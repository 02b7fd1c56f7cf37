"""A table of results, and the files that it is written to."""

import csv
import gzip
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edgewise.data.graph_data import Ids
from edgewise.data.readers.database import database
from edgewise.data.readers.roles import Options
from edgewise.data.targets import Target
from edgewise.tasks.storage import put_in_place, staging

# A spreadsheet computes a cell that starts with one of these. A number, a handle or a plain word
# after the sign is left alone, since it calls nothing and reads no other cell.
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_HARMLESS = re.compile(
    r"\s*(?:[-+](?:\d*[.,]?\d+\.?[eE][-+]?\d+|(?![A-Za-z]{1,3}\d+\s*$)[\w.,]*)|@[\w.@-]*) *"
)
_ROWS_AT_ONCE = 1 << 16


def inert(cell: str) -> str:
    is_formula = _FORMULA.match(cell) and (cell[0] in "\t\r" or not _HARMLESS.fullmatch(cell))
    return f"'{cell}" if is_formula else cell


class Predictions(dict[str, np.ndarray]):
    """Columns by name, so `pandas.DataFrame(predictions)` works. A gap is None or NaN."""

    notes: Sequence[str] = ()  # what the user should know about these results

    @staticmethod
    def of(ids: Ids, columns: Iterable[tuple[str, np.ndarray]]) -> "Predictions":
        table = Predictions(ids)
        for name, values in columns:
            while name in table:
                name += "_"
            table[name] = values
        return table

    @property
    def rows(self) -> int:
        return len(next(iter(self.values())))

    def are_like(self, path: Path) -> bool:
        """Whether a file is empty, or a table with the same columns."""
        try:
            with database(Options(header=True)) as opened:
                names = opened.load(path, path.name).names
        except ValueError:
            return not path.stat().st_size
        return [*map(inert, names)] == [*map(inert, self)]

    def save(self, path: str | Path) -> None:
        """As Parquet, TSV or CSV by the suffix; the last two may end in .gz."""
        path = Path(path).expanduser()
        with staging(path.parent) as folder:
            is_parquet = path.suffix.lower() in (".parquet", ".pq")
            (self._write_parquet if is_parquet else self._write_text)(folder / path.name)
            put_in_place(folder / path.name, path)

    def _write_text(self, path: Path) -> None:
        suffixes = [suffix.lower() for suffix in path.suffixes]
        opener: Any = gzip.open if suffixes[-1:] == [".gz"] else open
        with opener(path, "wt", newline="", encoding="utf-8") as file:
            writer = csv.writer(
                file, delimiter="\t" if ".tsv" in suffixes else ",", lineterminator="\n"
            )
            writer.writerow(map(inert, self))
            for start in range(0, self.rows, _ROWS_AT_ONCE):
                columns = (
                    _cells(values[start : start + _ROWS_AT_ONCE]) for values in self.values()
                )
                writer.writerows(zip(*columns, strict=True))

    def _write_parquet(self, path: Path) -> None:
        if len({name.lower() for name in self}) < len(self):
            raise ValueError(
                "two column names differ only in letter case, so write CSV in place of Parquet"
            )
        names = ('"' + name.replace('"', '""') + '"' for name in self)
        columns = ", ".join(f"c{place} AS {name}" for place, name in enumerate(names))
        with database(Options()) as opened:
            opened.connection.register(
                "given",
                {
                    f"c{n}": np.ascontiguousarray(v, object if v.dtype.kind == "U" else None)
                    for n, v in enumerate(self.values())
                },
            )
            opened.rows(
                f"COPY (SELECT {columns} FROM given) TO ? (FORMAT parquet)", str(path.absolute())
            )


def _cells(values: np.ndarray) -> list[Any]:
    if values.dtype.kind == "f":
        style = "%.7g" if values.dtype == np.float32 else "%.12g"
        return ["" if value != value else style % value for value in values.tolist()]
    if values.dtype.kind in "OU":
        return [inert(cell) if isinstance(cell, str) else cell for cell in values.tolist()]
    return values.tolist()


def target_columns(
    targets: Sequence[Target], predicted: Sequence[np.ndarray], is_readable: np.ndarray | None
) -> Iterable[tuple[str, np.ndarray]]:
    gaps = np.empty(0, int) if is_readable is None else np.flatnonzero(~is_readable)
    for target, values in zip(targets, predicted, strict=True):
        prefix = f"{target.name}_" if len(targets) > 1 else ""
        values[gaps] = np.nan
        if target.classes is None:
            yield f"{prefix}prediction", values
            continue
        is_numbered = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", name, re.A) for name in target.classes)
        names = (
            np.array([*map(int, target.classes)])
            if is_numbered
            else np.array(target.classes, object)
        )
        choices = names[values.argmax(1)]
        if len(gaps):
            choices = choices.astype(object)
            choices[gaps] = None
        yield f"{prefix}prediction", choices
        yield from zip(
            (f"{prefix}probability_{name}" for name in target.classes), values.T, strict=True
        )
