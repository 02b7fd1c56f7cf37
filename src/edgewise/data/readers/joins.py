"""From ids to row numbers, in DuckDB."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgewise import _scratch
from edgewise.data.readers.sheets import Sheet
from edgewise.data.table import quoted


class Key(NamedTuple):
    """A column of ids, which start afresh in each graph if `graph` names a column."""

    sheet: Sheet
    name: str
    graph: str | None = None
    prefix: str = ""  # ours, never a user's
    drops_zero: bool = False  # whether 7.0 stands for 7

    @property
    def rows(self) -> str:
        """SQL for a table of `place`, `id` and `graph`, and `number` if the ids are integers."""
        cell, number = self.sheet.text(self.name), self.sheet.integers(self.name)
        cell = f"regexp_replace({cell}, '[.]0$', '')" if self.drops_zero else cell
        cell = f"'{self.prefix}' || {cell}" if self.prefix else cell
        graph = "0" if self.graph is None else self.sheet.text(self.graph)
        cells = f"rowid AS place, {cell} AS id, {graph} AS graph, {number or 'NULL'} AS number"
        return f"(SELECT {cells} FROM {self.sheet.table})"


def holds(key: Key, cell: str) -> bool:
    return bool(key.sheet.database.rows(f"FROM {key.rows} WHERE id = ? LIMIT 1", cell))


def all_match(key: Key, pattern: str) -> bool:
    """Going by the first rows."""
    cells = key.sheet.database.rows(f"SELECT id FROM {key.rows} LIMIT 1000")
    return bool(cells) and all(re.fullmatch(pattern, cell or "") for (cell,) in cells)


def is_distinct(key: Key) -> bool:
    """Going by the first rows."""
    cells = key.sheet.database.rows(f"SELECT id FROM {key.rows} LIMIT 10000")
    return len(set(cells)) == len(cells)


def overlaps(one: Key, other: Key) -> bool:
    return bool(
        one.sheet.database.rows(f"FROM {one.rows} a SEMI JOIN {other.rows} b USING (id) LIMIT 1")
    )


def _check_filled(key: Key) -> None:
    for name in {key.name, key.graph} - {None}:
        assert name is not None
        query = (
            f"SELECT count(*), min(rowid) FROM {key.sheet.table} WHERE {key.sheet.text(name)} IS "
            "NULL"
        )
        count, first = key.sheet.database.rows(query)[0]
        if count:
            raise ValueError(
                f"the column {name!r} is empty in {_rows(count)}, first in {key.sheet.where(first)}"
            )


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def _ids(count: int) -> str:
    return "1 id" if count == 1 else f"{count:,} ids"


def check_unique(key: Key) -> None:
    _check_filled(key)
    repeated = key.sheet.database.rows(
        f"""SELECT id, max(place), count(*) OVER () FROM {key.rows}
        GROUP BY graph, id HAVING count(*) > 1 ORDER BY min(place) LIMIT 6"""
    )
    if repeated:
        _, place, count = repeated[0]
        raise ValueError(
            f"the column {key.name!r} repeats {_ids(count)}: {quoted(row[0] for row in repeated)}; "
            f"see {key.sheet.where(place)}. If another column holds the ids, name it with --id"
        )


def distinct_ids(keys: Sequence[Key]) -> Key:
    """A table of the ids that these columns of one sheet hold, in the order that they appear."""
    for key in keys:
        _check_filled(key)
    sheet, graph = keys[0].sheet, keys[0].graph
    table = f"{sheet.table}_ids"
    stacked = " UNION ALL ".join(
        f"SELECT id, graph, 2 * place::BIGINT + {end} AS place FROM {key.rows}"
        for end, key in enumerate(keys)
    )
    sheet.database.rows(
        f"""CREATE TABLE {table} AS SELECT id AS c0, graph::VARCHAR AS c1 FROM ({stacked})
        GROUP BY id, graph ORDER BY min(place)"""
    )
    names = ["id"] if graph is None else ["id", graph]
    found = Sheet(sheet.database, table, sheet.name, ["VARCHAR"] * 2, names)
    if not found.rows:
        raise ValueError(f"{sheet.name!r} has no rows")
    return Key(found, "id", graph)


def places(known: Key, keys: Sequence[Key], option: str | None) -> np.ndarray:
    """[rows, keys]: the row of `known` that each cell names. `option` picks another `known`."""
    sheet = keys[0].sheet
    found, matched = _scratch.empty((sheet.rows, len(keys)), np.int32), 0
    found[:] = -1
    for end, key in enumerate(keys):
        ((count,),) = sheet.database.rows(
            f"""CREATE OR REPLACE TABLE matches AS SELECT a.place AS a, b.place::INTEGER AS b
            FROM {key.rows} a JOIN {known.rows} b {_using(key, known)}"""
        )
        for rows, named in sheet.database.in_parts("matches", count, "a", "b", weight=2):
            found[rows, end] = named
        matched += count
    if matched == found.size:
        return found
    for key in keys:
        _check_filled(key)
    strays = _strays(known, keys)
    is_bad = (found < 0).any(1)
    others = [name for name in known.sheet.names[:50] if name != known.name and option]
    better = next((n for n in others if not _strays(known._replace(name=n), keys)), None)
    raise ValueError(
        f"{_ids(strays[0][1])} in {_rows(int(is_bad.sum()))} of {sheet.name!r} cannot be found in "
        "the "
        f"column {known.name!r} of {known.sheet.name!r}: {quoted(row[0] for row in strays)}; "
        f"see {sheet.where(int(is_bad.argmax()))}"
        + (f". The column {better!r} has them all: pass {option} {better}" if better else "")
    )


def _using(key: Key, known: Key) -> str:
    are_integers = all(each.sheet.integers(each.name) for each in (key, known))
    return f"USING ({'number' if are_integers else 'id'}{'' if key.graph is None else ', graph'})"


def _strays(known: Key, keys: Sequence[Key]) -> list[tuple[str, int]]:
    """The first few ids that are not known, each with the count of all."""
    stacked = " UNION ALL ".join(
        f"SELECT a.id, a.place FROM {key.rows} a ANTI JOIN {known.rows} b {_using(key, known)}"
        for key in keys
    )
    return known.sheet.database.rows(
        f"SELECT id, count(*) OVER () FROM ({stacked}) GROUP BY id ORDER BY min(place), id LIMIT 6"
    )
