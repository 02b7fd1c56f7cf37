"""From a text file as people save it to a table in DuckDB, with no row lost."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from edgewise.data import spelling
from edgewise.data.readers import dialect
from edgewise.data.readers.dialect import Dialect, Rows
from edgewise.data.readers.files import File
from edgewise.data.readers.roles import Options
from edgewise.data.table import quoted

MOST_COLUMNS = 20_000
_SAMPLE_CHARACTERS, _BLOCK_CHARACTERS, _LONGEST_ROW = 1 << 16, 1 << 24, 1 << 23


class Loaded(NamedTuple):
    names: list[str]
    lines: Sequence[int] | np.ndarray
    decimal: str | None
    comments: list[str]
    notes: list[str]


def load_text(
    database: Any,
    table: str,
    file: File,
    copy: Path,
    options: Options,
    is_header: Callable[[Rows], bool],
) -> Loaded:
    """Makes `table`, with the text columns c0, c1, ..., by way of a tidy `copy` of the file."""
    import duckdb

    with file.text(options.encoding) as stream:
        head = stream.readlines(_SAMPLE_CHARACTERS) + list(islice(stream, 50))
        if any("\0" in line for line in head):
            raise ValueError(f"{file.name!r} is not a text table; save it as CSV in UTF-8")
        found = dialect.sniff(head)
        if found is None:
            raise ValueError(f"{file.name!r} has no rows")
        if found.width > MOST_COLUMNS:
            raise ValueError(
                f"{file.name!r} has {found.width:,} columns; the limit is {MOST_COLUMNS:,}"
            )
        has_header = options.header or options.names_any(found.rows[0]) or is_header(found.rows)
        names = _names(file, found, has_header)
        skipped = found.start + has_header + sum(c.count("\n") for c in found.rows[0] if has_header)
        header_line = head[found.start] if has_header else None
        line_count = _write_tidy(copy, head[skipped:], stream, found, header_line)

    delimiter = found.delimiter or "\t"
    columns = {f"c{place}": "VARCHAR" for place in range(found.width)}
    try:
        (count,) = database.execute(
            f"""CREATE TABLE {table} AS FROM read_csv(?, columns = {columns}, delim = ?,
            quote = '"', escape = '"', header = false, auto_detect = false, strict_mode = true,
            hive_partitioning = false, max_line_size = {_LONGEST_ROW})
            {"WHERE c0 IS NOT NULL" if found.width == 1 else ""}""",
            [str(copy), delimiter],
        ).fetchall()[0]
    except duckdb.InvalidInputException as error:
        _row_lines(file, copy, found, skipped)
        raise ValueError(f"cannot read {file.name!r}: {str(error).splitlines()[0]}") from error
    lines: Any = range(skipped + 1, skipped + 1 + count)
    if count != line_count:
        lines = _row_lines(file, copy, found, skipped)
        if len(lines) != count:
            raise ValueError(f"{file.name!r} has {len(lines):,} rows, but {count:,} could be read")
    copy.unlink()
    notes = (
        [f"Passed over the title of {file.name!r}: {quoted(found.titles)}"] if found.titles else []
    )
    return Loaded(
        names,
        lines,
        options.decimal or _decimal(found) or options.earlier.get("decimal"),
        found.comments,
        notes,
    )


def _names(file: File, found: Dialect, has_header: bool) -> list[str]:
    """An unnamed first column, as pandas and R write their row names, keeps its empty name."""
    if not has_header:
        return [f"column{place + 1}" for place in range(found.width)]
    first = found.rows[0]
    if not dialect.fits(first, found.width):
        raise _ragged(file, found.start + 1, first, found.width)
    names = [name or (f"column{n + 1}" if n else "") for n, name in enumerate(first[: found.width])]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{file.name!r} has more than one column named {quoted(repeated)}")
    return names


def _decimal(found: Dialect) -> str | None:
    """A semicolon as the delimiter is a sign of decimal commas, where the numbers give none."""
    cells = list(chain.from_iterable(found.rows))
    has_commas = found.delimiter == ";" and any("," in c and spelling.is_number(c) for c in cells)
    return spelling.decimal_mark(cells) or ("," if has_commas else None)


def _write_tidy(
    copy: Path, head: list[str], rest: IO[str], found: Dialect, header_line: str | None
) -> int:
    """Blank rows and repeated headers become empty lines. Gives the last line that is not."""

    def blocks() -> Iterator[str]:
        yield "".join(head)
        while block := rest.read(_BLOCK_CHARACTERS):
            yield block + rest.readline()

    unwanted = rf'[ \t{re.escape(found.delimiter or " ")}\x1a]+|""(?:.""\s?)*|#+ [^\n,;|\t]*'
    if header_line:
        unwanted += "|\ufeff?" + re.escape(header_line.rstrip("\n"))
    blank = re.compile(rf"\n(?:{unwanted})(?=\n)")
    lines = last_filled = quotes = 0
    with copy.open("w", encoding="utf-8", newline="") as out:
        for block in filter(None, blocks()):
            block = _blanked(blank, "\n" + block.removesuffix("\n") + "\n", quotes)[1:]
            quotes += block.count('"')
            if found.delimiter is None:
                kept = ("" if dialect.is_comment(line) else line for line in block.split("\n"))
                block = "\n".join(["\t".join(line.split()) for line in kept])
            out.write(block)
            if filled := block.rstrip("\n"):
                last_filled = lines + filled.count("\n") + 1
            lines += block.count("\n")
    return last_filled


def _blanked(pattern: re.Pattern[str], block: str, quotes: int) -> str:
    """Lines inside a quoted cell stay. `quotes` counts the marks before this block."""
    seen = 0

    def blank(match: re.Match[str]) -> str:
        nonlocal quotes, seen
        quotes, seen = quotes + block.count('"', seen, match.start()), match.start()
        return match[0] if quotes % 2 else "\n"

    return pattern.sub(blank, block)


def _row_lines(file: File, copy: Path, found: Dialect, skipped: int) -> np.ndarray:
    """The line on which each row starts. Raises at the first row that is wrong."""
    lines, start = [], skipped + 1
    with copy.open(encoding="utf-8", newline="") as stream:
        reader = csv.reader(
            stream, delimiter=found.delimiter or "\t", skipinitialspace=True, strict=True
        )
        try:
            for row in reader:
                if row and not dialect.fits(row, found.width):
                    raise _ragged(file, start, row, found.width)
                lines += [start] if row else []
                start = skipped + reader.line_num + 1
        except csv.Error as error:
            raise ValueError(
                f"line {start} of {file.name!r} has a quotation mark that is not closed at the "
                f"end of its cell ({error})"
            ) from None
    return np.array(lines, np.int64)


def _ragged(file: File, line: int, row: list[str], width: int) -> ValueError:
    return ValueError(
        f"line {line} of {file.name!r} has {len(row)} cells, and the table has {width} columns: "
        + quoted(row)
    )
