"""Columns as they were read, before anything is made of them."""

import itertools
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

import numpy as np

from edgewise import _scratch
from edgewise.data import spelling


def quoted(values: Iterable[Any], most: int = 5) -> str:
    """The first few, for a message."""
    texts = [str(value) for value in values]
    shown = [repr(text if len(text) <= 60 else text[:57] + "...") for text in texts[:most]]
    return ", ".join(shown) + (", ..." if len(texts) > most else "")


def find_name(names: Sequence[str], wanted: str) -> str | None:
    """The name as it is, or else in any letter case."""
    folded = (name for name in names if name.casefold() == wanted.strip().casefold())
    return wanted if wanted in names else next(folded, None)


def no_such_column(wanted: str, owner: str, names: Sequence[str]) -> ValueError:
    close = get_close_matches(wanted, names, 1)
    hint = f"did you mean {close[0]!r}?" if close else f"there are {quoted(names, 12) or 'none'}"
    return ValueError(f"there is no column {wanted!r} in {owner}; {hint}")


def _taken(values: Any, rows: np.ndarray | slice) -> Any:
    if isinstance(values, range) and not isinstance(rows, slice):
        return _scratch.joined(
            (values.start + rows[p] for p in _scratch.steps(len(rows))), len(rows)
        )
    is_gather = isinstance(values, np.ndarray) and not isinstance(rows, slice)
    return _scratch.take(values, rows) if is_gather else values[rows]  # type: ignore[arg-type]


@dataclass(frozen=True)
class Column:
    """Numbers, text, or numbers that keep their text."""

    numbers: Any = None  # [rows] with NaN for gaps, or [rows, width], dense or sparse
    words: Any = None  # the distinct texts
    codes: Any = None  # each row's place in `words`, or -1 for an empty cell
    kind: str | None = None  # where the format says what it is: "category", "number" or "ready"
    decimal: str | None = None  # the file's decimal mark, if that is known

    @staticmethod
    def of_text(cells: Iterable[str | None], decimal: str | None = None) -> "Column":
        places: dict[str | None, int] = defaultdict(itertools.count().__next__, {None: -1, "": -1})
        codes = np.fromiter(map(places.__getitem__, cells), np.int32)
        return Column(None, np.array([*places][2:], object), codes, decimal=decimal)

    @property
    def is_matrix(self) -> bool:
        return self.numbers is not None and self.numbers.ndim == 2

    @property
    def mark(self) -> str | None:
        """The decimal mark that the column or its file shows."""
        return (self.numbers is None and spelling.decimal_mark(self.words)) or self.decimal

    def take(self, rows: np.ndarray | slice) -> "Column":
        numbers = None if self.numbers is None else _taken(self.numbers, rows)
        if self.codes is None:
            return replace(self, numbers=numbers)
        taken = replace(self, codes=_taken(self.codes, rows))
        is_used = taken.counts() > 0
        codes = taken.spread(is_used.cumsum() - 1, np.int32(-1))
        return replace(self, numbers=numbers, words=self.words[is_used], codes=codes)

    def as_text(self) -> "Column":
        if self.codes is not None:
            return self
        values, codes = np.unique(self.numbers, return_inverse=True)
        known = values[~np.isnan(values)].astype(float).tolist()
        words = np.array([*map(spelling.spelled, known)], object)
        return replace(self, words=words, codes=np.where(codes < len(known), codes, -1))

    def without(self, words: Collection[str]) -> "Column":
        """With gaps in place of these words, or of these numbers."""
        if self.is_matrix:
            return self
        numbers, codes = self.numbers, self.codes
        if numbers is not None:
            is_gap = np.isin(numbers, [*map(spelling.number, words)])
            numbers = np.where(is_gap, np.nan, numbers)
        else:
            is_gap = self.spread([word in words for word in self.words], False)
        codes = None if codes is None else np.where(is_gap, -1, codes)
        return replace(self, numbers=numbers, codes=codes).take(slice(None))

    def counts(self) -> np.ndarray:
        """How many rows have each word."""
        parts = (self.codes[part] + 1 for part in _scratch.steps(len(self.codes)))
        return sum(np.bincount(part, minlength=len(self.words) + 1)[1:] for part in parts)  # type: ignore[return-value]

    def spread(self, per_word: Any, empty: Any) -> np.ndarray:
        """A value for each row, from one for each word."""
        values = np.append(np.asarray(per_word, np.asarray(empty).dtype), empty)
        return _scratch.take(values, self.codes)


@dataclass(frozen=True)
class Table:
    name: str
    rows: int
    columns: dict[str, Column] = field(default_factory=dict)
    lines: Sequence[int] | np.ndarray | None = None  # each row's line in its file
    first_row: int = 0  # in the table that this is a stretch of

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def find(self, wanted: str) -> str | None:
        return wanted if wanted in self.columns else find_name([*self.columns], wanted)

    def require(self, wanted: str) -> str:
        name = self.find(wanted)
        if name is None:
            raise no_such_column(wanted, repr(self.name), [*self.columns])
        return name

    def where(self, row: int) -> str:
        place = (
            f"row {self.first_row + row + 1}" if self.lines is None else f"line {self.lines[row]}"
        )
        return f"{place} of {self.name!r}"

    def take(self, rows: np.ndarray | slice) -> "Table":
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        lines = None if self.lines is None or not columns else _taken(self.lines, rows)
        count = len(range(self.rows)[rows]) if isinstance(rows, slice) else len(rows)
        first = rows.start if isinstance(rows, slice) else 0
        return Table(self.name, count, columns, lines, self.first_row + first)

    def _refuse(self, name: str, is_bad: np.ndarray, problem: str) -> None:
        """`is_bad` has an entry for each word."""
        if is_bad.any():
            column = self.columns[name]
            row = int(column.spread(is_bad, False).argmax())
            cell = quoted([column.words[column.codes[row]]])
            raise ValueError(f"{self.where(row)} has {cell} in the column {name!r}, {problem}")

    def numbers(self, name: str, advice: str = "") -> np.ndarray:
        """With NaN for gaps. Any other text is an error."""
        column = self.columns[name]
        if column.numbers is not None:
            return column.numbers
        mark = column.mark
        values = np.array([spelling.number(word, mark or ".") for word in column.words], float)
        is_filled = np.array([not spelling.is_gap(word) for word in column.words], bool)
        self._refuse(name, np.isnan(values) & is_filled, f"which is not a number{advice}")
        if mark is None:
            has_comma = np.array(["," in word for word in column.words], bool)
            problem = (
                "where the comma may mark thousands or decimals; pass --decimal . or --decimal ,"
            )
            self._refuse(name, has_comma, problem)
        return column.spread(values, np.nan)

    def date_style(self, name: str) -> str | None:
        """How the column writes its dates; None if it holds something else."""
        words = [word for word in self.columns[name].as_text().words if not spelling.is_gap(word)]
        sample = words[:: max(1, len(words) // 50)]
        if not sample or any(len(word) > 40 or spelling.is_number(word) for word in sample):
            return None
        styles = [
            style
            for style in spelling.DATE_STYLES
            if np.isfinite(spelling.seconds(sample[:3], style)).any()
            and np.isfinite(spelling.seconds(sample, style)).mean() >= 0.9
        ]
        if len(styles) < 2 or styles[0] == "ISO":
            return next(iter(styles), None)
        readings = {style: spelling.seconds(words, style) for style in styles}
        best, second = sorted(styles, key=lambda style: np.isnan(readings[style]).sum())[:2]
        if np.isfinite(readings[second]).all():
            for style in best, second:  # months are often given as their first days
                if len(words) > 2 and {time.gmtime(t).tm_mday for t in readings[style]} == {1}:
                    return style
            unclear = set(np.array(words, object)[readings[best] != readings[second]])
            self._refuse(
                name,
                np.array([word in unclear for word in self.columns[name].words]),
                "where the day or the month may come first; write dates as 2024-12-31, "
                "or --ignore it",
            )
        return best

    def seconds(self, name: str, style: str) -> np.ndarray:
        """Dates in this style or in ISO 8601, with NaN for gaps. Any other text is an error."""
        column = self.columns[name].as_text()
        values = spelling.seconds(column.words, style)
        failed = np.flatnonzero(np.isnan(values))
        values[failed] = spelling.seconds(column.words[failed], "ISO")
        is_bad = np.isnan(values)
        is_bad[failed] &= np.array([not spelling.is_gap(w) for w in column.words[failed]], bool)
        replace(self, columns={name: column})._refuse(
            name, is_bad, "which is not a date like the others; write dates as 2024-12-31"
        )
        return column.spread(values, np.nan)
