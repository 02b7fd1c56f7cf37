"""A table in DuckDB, and how its cells become ids, numbers and text."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from edgewise import _scratch
from edgewise.data import spelling
from edgewise.data.table import Column, Table

_INTEGER = re.compile(r"U?(TINY|SMALL|BIG)?INT(EGER)?")
_FRACTION = re.compile(r"FLOAT|DOUBLE|DECIMAL\(.*\)|U?HUGEINT")
_VECTOR = re.compile(rf"({_INTEGER.pattern}|{_FRACTION.pattern})\[\d*\]")
_CELLS_AT_ONCE = 1 << 23
_FEW_VALUES, _LONGEST_ID = 1000, 256


@dataclass
class Sheet:
    database: Any  # the `Database` that holds it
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

    def integers(self, name: str) -> str | None:
        """SQL for the cells, if their type is an integer."""
        cell, kind = self._typed(name)
        return cell if _INTEGER.fullmatch(kind) else None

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
        cell = cell if is_exact else self.text(name)
        parts = (
            part for (part,) in self._in_parts(cell, weight=1 if _INTEGER.fullmatch(kind) else 8)
        )
        if _scratch.folder() is not None and not _INTEGER.fullmatch(kind):
            ((longest,),) = self.database.rows(
                f"SELECT coalesce(max(length({cell})), 1) FROM {self.table}"
            )
            if longest <= _LONGEST_ID:  # as text of one width, which can lie on disk
                return _scratch.joined(
                    (np.ma.filled(p, "").astype(f"U{longest}") for p in parts), self.rows
                )
        cells = np.ma.concatenate(list(parts))
        return np.array(cells.tolist(), object) if np.ma.is_masked(cells) else np.asarray(cells)

    def _in_parts(self, *cells: str, weight: int = 1) -> Iterator[list[Any]]:
        return self.database.in_parts(self.table, self.rows, *cells, weight=weight)

    def fetch(self, *without: str | None, has_targets: bool = True) -> Table:
        """The columns, but for these and for unnamed row numbers."""
        names = [name for name in self.names if name and name not in without]
        columns: dict[str, Column] = {}
        step = max(1, min(256, _CELLS_AT_ONCE // max(1, self.rows)))
        for start in range(0, len(names), step):
            columns |= self._columns(names[start : start + step], has_targets)
        return Table(self.name, self.rows, columns, self.lines)

    def _columns(self, names: list[str], has_targets: bool) -> dict[str, Column]:
        cells = ", ".join(self._typed(name)[0] + "::VARCHAR" for name in names)
        head = self.database.rows(f"SELECT {cells} FROM {self.table} LIMIT 20")
        # Floats of 32 bits lose nothing, and take half the room.
        widths = [np.float32 if self._typed(name)[1] == "FLOAT" else float for name in names]
        values = [_scratch.empty((self.rows,), width) for width in widths]
        start, has_text, has_number = 0, np.zeros(len(names), bool), np.zeros(len(names), bool)
        for parts in self._in_parts(*map(self._number, names), weight=len(names)):
            for numbers, part in zip(values, parts, strict=True):
                numbers[start : start + len(part)] = part
            start += len(parts[0])
            has_text |= [
                (abs(part) >= 1e15).any() for part in parts
            ]  # or more digits than a float holds
            has_number |= [not np.isnan(part).all() for part in parts]
        columns = {}
        for place, (name, numbers) in enumerate(zip(names, values, strict=True)):
            kind = self._typed(name)[1]
            if _VECTOR.fullmatch(kind):
                columns[name] = Column(self._vectors(name))
            elif name in self.categories:
                columns[name] = replace(self._text(name), kind="category")
            elif has_text[place] or not has_number[place]:
                columns[name] = self._text(name)
            elif (
                has_targets
                and kind == "VARCHAR"
                and _may_name_classes(numbers, [row[place] for row in head])
            ):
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
        parts = self._in_parts(f"coalesce({self.text(name)}, '')", weight=8)
        column = Column.of_text(
            chain.from_iterable(part.tolist() for (part,) in parts), self.decimal
        )
        return replace(column, codes=_scratch.joined([column.codes], self.rows))

    def _vectors(self, name: str) -> np.ndarray:
        cell = self._typed(name)[0]
        (lengths,) = self.database.arrays(f"SELECT coalesce(len({cell}), 0) FROM {self.table}")
        width = int(lengths.max(initial=0))
        if len(short := np.flatnonzero((lengths > 0) & (lengths < width))):
            raise ValueError(
                f"{self.where(short[0])} has {lengths[short[0]]} numbers in the column {name!r}, "
                f"and another row has {width}"
            )
        filled = (
            f"unnest(CASE WHEN len({cell}) > 0 THEN {cell}::FLOAT[] ELSE repeat([NULL::FLOAT], "
            f"{width}) END)"
        )
        parts = self._in_parts(f"coalesce({filled}, 'nan')", weight=width)
        return (
            _scratch.joined((flat.reshape(-1, width) for (flat,) in parts), self.rows)
            if width
            else np.empty((self.rows, 0))
        )


def _may_name_classes(numbers: np.ndarray, head: list[str | None]) -> bool:
    """Whether the numbers are few, and written in a way that would be lost, as 1.0 or 1.10 are."""
    typed = zip(head, numbers[: len(head)].tolist(), strict=True)
    is_plain = all(
        cell is None or (n.is_integer() and cell == spelling.spelled(n)) for cell, n in typed
    )
    return not is_plain and len(np.unique(numbers[: 5 * _FEW_VALUES])) <= _FEW_VALUES
