"""Loading users' tables into DuckDB, from text files, Parquet files and data frames.

Their names and cells never enter a query's text: columns are c0, c1, ... and the rest is bound.
"""

import glob
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from edgewise import _scratch
from edgewise.data.readers.dialect import Rows, shows_header
from edgewise.data.readers.files import File, existing
from edgewise.data.readers.frames import as_frame
from edgewise.data.readers.roles import Options
from edgewise.data.readers.sheets import Sheet
from edgewise.data.readers.text_table import load_text
from edgewise.data.table import Table

_SPARING_MEGABYTES = 1100  # and some more for each thread


class Database:
    def __init__(self, folder: Path, options: Options) -> None:
        import duckdb

        self.options, self._folder, self._count = options, folder, 0
        settings: Any = {"temp_directory": str(folder), "autoinstall_known_extensions": False}
        is_sparing = _scratch.folder() is not None
        self.connection = duckdb.connect(
            folder / "tables" if is_sparing else ":memory:", config=settings
        )
        self.connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        if is_sparing:
            ((threads,),) = self.rows("SELECT current_setting('threads')")
            self.rows(f"SET memory_limit = '{_SPARING_MEGABYTES + 200 * int(threads)}MB'")

    def rows(self, query: str, *values: Any) -> list[Any]:
        return self.connection.execute(query, values).fetchall()

    def arrays(self, query: str) -> list[Any]:
        return list(self.connection.execute(query).fetchnumpy().values())

    def in_parts(self, table: str, rows: int, *cells: str, weight: int = 1) -> Iterator[list[Any]]:
        """These expressions for stretches of rows, in order. `weight` is the size of one row."""
        for part in _scratch.steps(rows, weight):
            within = f"WHERE rowid >= {part.start} AND rowid < {part.stop}" * (
                part != slice(0, rows)
            )
            named = ", ".join(f"{cell} AS v{place}" for place, cell in enumerate(cells))
            yield self.arrays(f"SELECT {named} FROM {table} {within}")

    def load(
        self,
        source: Any,
        what: str,
        is_header: Callable[[Rows], bool] = lambda rows: shows_header(rows) is not False,
    ) -> Sheet:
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

    def _load_typed(self, table: str, name: str, given: Any) -> Sheet:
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

    with tempfile.TemporaryDirectory(prefix="edgewise-", dir=_scratch.folder()) as folder:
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


def table_of(name: str, rows: int, cells: Mapping[str, Sequence[Any]]) -> Table:
    """Values from another format, read as a table's cells are."""
    if not cells:
        return Table(name, rows)
    with database(Options()) as opened:
        return opened.load(cells, name).fetch()
