"""Where the table lies in a text file, and what parts its cells.

DuckDB's own sniffer passes over ragged rows without a word, so it is told all this instead.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from edgewise.data import spelling
from edgewise.data.readers.roles import is_usual

Rows = list[list[str]]
_COMMENT = re.compile(r"[#%]+(\s|$)")
_MOST_TITLES = 30
csv.field_size_limit(max(csv.field_size_limit(), 1 << 24))  # free text may be long


class Dialect(NamedTuple):
    delimiter: str | None  # None for runs of spaces
    width: int
    start: int  # how many lines lie above the table
    rows: Rows  # its first rows, perhaps with a header
    comments: list[str]
    titles: list[str]


def records(
    lines: Iterator[str] | Sequence[str], delimiter: str | None
) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, after how many lines it starts."""
    reader = csv.reader(lines, delimiter=delimiter or " ", skipinitialspace=True)
    start = 0
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells):
            yield start, cells if delimiter else " ".join(cells).split()
        start = reader.line_num


def fits(row: list[str], width: int) -> bool:
    return len(row) >= width and not any(row[width:])


def is_comment(line: str) -> bool:
    return bool(_COMMENT.match(line))


def shows_header(rows: Rows) -> bool | None:
    """Whether the first row holds names, going by those and by the columns of numbers below."""
    first, rest = rows[0], rows[1:50]
    if any(map(is_usual, first)):
        return True
    below = (
        [cell for cell in cells if not spelling.is_gap(cell)] for cells in zip(*rest, strict=False)
    )
    above_numbers = [
        spelling.is_number(top)
        for top, cells in zip(first, below, strict=False)
        if cells and not spelling.is_gap(top) and all(map(spelling.is_number, cells))
    ]
    if not rest and all(map(spelling.is_number, first)):
        return False
    return not above_numbers[0] if len(set(above_numbers)) == 1 else None


def sniff(lines: list[str]) -> Dialect | None:
    """From a file's first lines. None if they hold no row."""
    top = next(
        (n for n, line in enumerate(lines) if line.strip() and not is_comment(line)), len(lines)
    )
    comments, body = [line.strip() for line in lines[:top] if line.strip()], lines[top:]
    readings = {mark: list(records(body, mark)) for mark in ["\t", ";", ",", "|", None]}
    if not all(readings.values()):
        return None
    delimiter = _delimiter({mark: [row for _, row in found] for mark, found in readings.items()})
    starts, rows = map(list, zip(*readings[delimiter], strict=True))
    width = _width(rows)
    if comments:  # NumPy and SNAP write the header as a comment
        names = [row for _, row in records([comments[-1].lstrip("#% ")], delimiter)]
        if names and len(names[0]) == width and is_usual(names[0][0]) and not shows_header(rows):
            return Dialect(delimiter, width, top - 1, names + rows, comments, [])
    first = _first_row(rows, width)
    if is_usual(rows[first][0].lstrip("#%")):
        rows[first][0] = rows[first][0].lstrip("#%")
    if shows_header(rows[first:]) and all(rows[first]) and len(rows[first]) != width:
        width = len(rows[first])  # it is the rows below that are wrong
    titles = [body[start].strip() for start in starts[:first]]
    return Dialect(delimiter, width, top + starts[first], rows[first:], comments, titles)


def _width(rows: Rows) -> int:
    """The commonest length, without cells at the end that no row fills."""
    counts = Counter(map(len, rows))
    commonest = max(counts, key=lambda length: (counts[length], length > 1))
    filled = max(max(place for place, cell in enumerate(row) if cell) for row in rows if row) + 1
    return min(commonest, filled)


def _delimiter(readings: dict[str | None, Rows]) -> str | None:
    def merit(mark: str | None) -> tuple[bool, float]:
        rows, width = readings[mark], _width(readings[mark])
        is_named = any(
            len(row) > 1 and is_usual(row[0]) + sum(map(is_usual, row)) > 1
            for row in rows[:_MOST_TITLES]
        )
        return is_named and mark is not None, sum(fits(row, width) for row in rows) / len(rows)

    for row in readings[","][:_MOST_TITLES]:
        if len(row) == 1 and is_usual(row[0]) and _width(readings[","]) == 1:
            return ","  # one column, whose cells may hold spaces
    marks = [mark for mark, rows in readings.items() if _width(rows) > 1 or merit(mark)[0]]
    if set(marks) - {"\t", None}:
        marks = [mark for mark in marks if mark is not None]
    return max(marks, key=merit, default=",")


def _first_row(rows: Rows, width: int) -> int:
    """Titles are short rows above a header, or lone texts above anything."""
    fullest = max(sum(map(bool, row[1:width])) for row in rows)
    for place, row in enumerate(rows[:_MOST_TITLES]):
        if any(map(is_usual, row)) and (sum(map(bool, row)) > 1 or width == 1):
            if width == 1 or all(sum(map(bool, above)) < width for above in rows[:place]):
                return place
        elif width > 1 and fits(row, width) and sum(map(bool, row[1:])) >= fullest:
            if shows_header(rows[place:]):
                return place
            break
    for place, row in enumerate(rows):
        if width == 1 or any(row[1:]) or spelling.is_number(row[0]):
            return place
    return 0
