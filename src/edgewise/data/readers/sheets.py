"""A user's table in DuckDB, from a text file, a Parquet file or a data frame.

Users' names and cells never enter a query's text: columns are c0, c1, ... and the rest is bound.
"""

import glob
import re
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from edgewise.data import spelling
from edgewise.data.readers.dialect import Rows, shows_header
from edgewise.data.readers.files import File, existing
from edgewise.data.readers.frames import as_frame
from edgewise.data.readers.roles import Options
from edgewise.data.readers.text_table import load_text
from edgewise.data.table import Column, Table

_INTEGER = re.compile(r"U?(TINY|SMALL|BIG)?INT(EGER)?")
_FRACTION = re.compile(r"FLOAT|DOUBLE|DECIMAL\(.*\)|U?HUGEINT")
_VECTOR = re.compile(rf"({_INTEGER.pattern}|{_FRACTION.pattern})\[\d*\]")
_AT_ONCE, _ROWS_AT_ONCE = 1 << 23, 1 << 20  # cells, and rows of text, that are fetched together
_FEW_VALUES = 1000


class Database:
    def __init__(self, folder: Path, options: Options) -> None:
        import duckdb

        self.options, self._folder, self._count = options, folder, 0
        settings: Any = {"temp_directory": str(folder), "autoinstall_known_extensions": False}
        self.connection = duckdb.connect(config=settings)
        self.connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")

    def rows(self, query: str, *values: Any) -> list[Any]:
        return self.connection.execute(query, values).fetchall()

    def arrays(self, query: str) -> list[Any]:
        return list(self.connection.execute(query).fetchnumpy().values())

    def load(
        self,
        source: Any,
        what: str,
        is_header: Callable[[Rows], bool] = lambda rows: shows_header(rows) is not False,
    ) -> "Sheet":
        """`source` is a path, a `File`, a data frame or a dict of columns."""
        self._count += 1
        table = f"t{self._count}"
        if not isinstance(source, str | PathLike | File):
            frame, categories = as_frame(source, what)
            return replace(self._load_typed(table, what, frame), categories=categories)
        file = source if isinstance(source, File) else existing(source)
        if file.path.suffix.lower() in (".parquet", ".pq"):
            return self._load_typed(table, file.name, Path(file.path))
        copy = self._folder / f"{table}.csv"
        loaded = load_text(self.connection, table, file, copy, self.options, is_header)
        return Sheet(self, table, file.name, ["VARCHAR"] * len(loaded.names), *loaded)

    def _load_typed(self, table: str, name: str, given: Any) -> "Sheet":
        """A Parquet file is read where it lies."""
        import duckdb

        try:
            if isinstance(given, Path):
                self.rows(f"SET VARIABLE {table} = ?", glob.escape(given.absolute().as_posix()))
                reading = f"read_parquet(getvariable('{table}'), hive_partitioning = false"
                source, whole = f"{reading})", f"{reading}, file_row_number = true)"
            else:
                self.connection.register("frame", given)
                source = "frame"
            names, types, *_ = zip(*self.rows(f"DESCRIBE FROM {source}"), strict=True)
            aliases = ", ".join(f"c{place}" for place in range(len(names)))
            if isinstance(given, Path):
                self.rows(f"CREATE VIEW {table} AS FROM {whole} AS given({aliases}, rowid)")
            else:
                self.rows(f"CREATE TABLE {table} AS FROM frame AS given({aliases})")
        except duckdb.Error as error:
            raise ValueError(f"cannot read {name!r}: {str(error).splitlines()[0]}") from error
        shown = ["" if name == "__index_level_0__" else name.strip() for name in names]
        return Sheet(self, table, name, list(types), shown, decimal=self.options.decimal or ".")


@contextmanager
def database(options: Options) -> Iterator[Database]:
    import duckdb

    with tempfile.TemporaryDirectory(prefix="edgewise-") as folder:
        opened = Database(Path(folder), options)
        try:
            with opened.connection:
                yield opened
        except (
            duckdb.IOException,
            duckdb.InvalidInputException,
            duckdb.OutOfMemoryException,
        ) as error:
            raise ValueError(f"cannot read the tables: {str(error).splitlines()[0]}") from error


@dataclass
class Sheet:
    database: Database
    table: str
    name: str
    types: list[str]
    names: list[str]
    lines: Sequence[int] | np.ndarray | None = None
    decimal: str | None = None
    comments: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    categories: Collection[str] = ()

    def __post_init__(self) -> None:
        self.rows = self.database.rows(f"SELECT count(*) FROM {self.table}")[0][0]
        self._places = {name: place for place, name in enumerate(self.names)}

    def where(self, row: int) -> str:
        return Table(self.name, self.rows, lines=self.lines).where(row)

    def _typed(self, name: str) -> tuple[str, str]:
        return f"c{self._places[name]}", self.types[self._places[name]]

    def text(self, name: str) -> str:
        """SQL for the cells without the spaces around them, and NULL where that leaves nothing."""
        cell, kind = self._typed(name)
        if _FRACTION.fullmatch(kind):  # a gap turns a frame's integers into floats
            return rf"nullif(regexp_replace({cell}::VARCHAR, '\.0+$', ''), 'nan')"
        return f"nullif(trim({cell}::VARCHAR), '')"

    def as_given(self, name: str) -> np.ndarray:
        """For ids, which are written back."""
        cell, kind = self._typed(name)
        is_exact = kind == "VARCHAR" or _INTEGER.fullmatch(kind)
        (cells,) = self.database.arrays(
            f"SELECT {cell if is_exact else self.text(name)} FROM {self.table}"
        )
        return np.array(cells.tolist(), object) if np.ma.is_masked(cells) else np.asarray(cells)

    def fetch(self, *without: str | None) -> Table:
        """The columns, but for these and for unnamed row numbers."""
        names = [name for name in self.names if name and name not in without]
        columns: dict[str, Column] = {}
        step = max(1, min(256, _AT_ONCE // max(1, self.rows)))
        for start in range(0, len(names), step):
            columns |= self._columns(names[start : start + step])
        return Table(self.name, self.rows, columns, self.lines)

    def _columns(self, names: list[str]) -> dict[str, Column]:
        cells = ", ".join(self._typed(name)[0] + "::VARCHAR" for name in names)
        head = self.database.rows(f"SELECT {cells} FROM {self.table} LIMIT 20")
        values = self.database.arrays(
            f"SELECT {', '.join(map(self._number, names))} FROM {self.table}"
        )
        columns = {}
        for place, (name, numbers) in enumerate(zip(names, values, strict=True)):
            kind = self._typed(name)[1]
            if _VECTOR.fullmatch(kind):
                columns[name] = Column(self._vectors(name))
            elif name in self.categories:
                columns[name] = replace(self._text(name), kind="category")
            # Text, or more digits than a float holds, or perhaps nothing but NA as a word.
            elif (abs(numbers) >= 1e15).any() or np.isnan(numbers).all():
                columns[name] = self._text(name)
            elif kind == "VARCHAR" and _may_name_classes(numbers, [row[place] for row in head]):
                columns[name] = replace(self._text(name), numbers=numbers)
            else:
                columns[name] = Column(numbers, decimal=self.decimal)
        return columns

    def _number(self, name: str) -> str:
        """SQL for the plain numbers, with NaN for an empty cell and infinity for any other."""
        cell, kind = self._typed(name)
        if _INTEGER.fullmatch(kind) or _FRACTION.fullmatch(kind):
            return f"coalesce({cell}::DOUBLE, 'nan')"
        if kind != "VARCHAR":
            return "'inf'::DOUBLE"
        # A leading zero marks a code, and DuckDB would read 1_2 as 12.
        is_code = f"{cell} BETWEEN '00' AND '0:' OR contains({cell}, '_')"
        plain = f"replace(replace({cell}, '.', '?'), ',', '.')" if self.decimal == "," else cell
        return f"""CASE WHEN {cell} IS NULL OR {cell} IN ('NA', 'N/A', 'null', 'NULL') THEN 'nan'
            WHEN {is_code} THEN 'inf'::DOUBLE
            ELSE coalesce(try_cast({plain} AS DOUBLE), 'inf') END"""

    def _text(self, name: str) -> Column:
        def cells() -> Iterator[str | None]:
            for start in range(0, self.rows, _ROWS_AT_ONCE):
                yield from self.database.arrays(
                    f"SELECT coalesce({self.text(name)}, '') FROM {self.table} "
                    f"WHERE rowid >= {start} AND rowid < {start + _ROWS_AT_ONCE}"
                )[0].tolist()

        return Column.of_text(cells(), self.decimal)

    def _vectors(self, name: str) -> np.ndarray:
        cell = self._typed(name)[0]
        (lengths,) = self.database.arrays(f"SELECT coalesce(len({cell}), 0) FROM {self.table}")
        width = int(lengths.max(initial=0))
        if len(short := np.flatnonzero((lengths > 0) & (lengths < width))):
            raise ValueError(
                f"{self.where(short[0])} has {lengths[short[0]]} numbers in the column {name!r}, "
                f"and another row has {width}"
            )
        (flat,) = self.database.arrays(
            f"SELECT coalesce(unnest({cell})::FLOAT, 'nan') FROM {self.table}"
        )
        vectors = np.full((self.rows, width), np.nan, np.float32)
        vectors[lengths > 0] = flat.reshape(np.count_nonzero(lengths), width)
        return vectors


def _may_name_classes(numbers: np.ndarray, head: list[str | None]) -> bool:
    """Whether the numbers are few, and written in a way that would be lost, as 1.0 or 1.10 are."""
    typed = zip(head, numbers[: len(head)].tolist(), strict=True)
    is_plain = all(
        cell is None or (n.is_integer() and cell == spelling.spelled(n)) for cell, n in typed
    )
    return not is_plain and len(np.unique(numbers[: 5 * _FEW_VALUES])) <= _FEW_VALUES


def table_of(name: str, rows: int, cells: Mapping[str, Sequence[Any]]) -> Table:
    """Values from another format, read as a table's cells are."""
    if not cells:
        return Table(name, rows)
    with database(Options()) as opened:
        return opened.load(cells, name).fetch()
