"""Making what Python users hand over fit for DuckDB."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from edgewise.data.table import quoted

_MOST_CATEGORIES = 1000


def columns_of(rows: Sequence[Mapping[Any, Any]]) -> dict[Any, list[Any]]:
    """With None where a row lacks a name."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def as_frame(given: Any, what: str) -> tuple[Any, set[str]]:
    """A frame or a dict of arrays, and the columns that it declares to be categories."""
    if hasattr(given, "reset_index") and hasattr(given, "columns"):
        return _from_pandas(given, what)
    if isinstance(given, Sequence) and given and all(isinstance(row, Mapping) for row in given):
        given = columns_of(given)
    if isinstance(given, Sequence) or (hasattr(given, "ndim") and not hasattr(given, "columns")):
        rows = given if isinstance(given, Sequence) else np.asarray(given)
        if (
            not len(rows)
            or np.ndim(rows[0]) != 1
            or (what != "nodes" and len(rows) == 2 < len(rows[0]) - 1)
        ):
            raise ValueError(
                f"as a list or an array, {what!r} needs a row for each of them, such as (source, "
                "target)"
            )
        columns = rows.T if isinstance(rows, np.ndarray) else zip(*rows, strict=True)
        given = {f"column{place}": cells for place, cells in enumerate(columns, 1)}
    if not isinstance(given, Mapping):
        return given, set()
    if len(lengths := {len(cells) for cells in given.values()}) > 1:
        raise ValueError(f"the columns of {what!r} differ in length: {quoted(sorted(lengths))}")
    return {str(name): _array(cells) for name, cells in given.items()}, set()


def _array(cells: Any) -> np.ndarray:
    cells = np.asarray(cells) if hasattr(cells, "ndim") else cells
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "iufb" and cells.ndim == 1:
        return np.ascontiguousarray(cells)
    if all(type(cell) is int and abs(cell) < 2**63 for cell in cells) and len(cells):
        return np.array(cells)
    return np.fromiter(map(_cell, cells), object, len(cells))


def _cell(cell: Any) -> Any:
    if cell is None or (isinstance(cell, float) and np.isnan(cell)):
        return None
    is_vector = isinstance(cell, list | np.ndarray) and np.asarray(cell).dtype.kind in "iuf"
    return np.ravel(cell).astype(float).tolist() if is_vector else str(cell)


def _from_pandas(frame: Any, what: str) -> tuple[Any, set[str]]:
    """The index may hold the ids."""
    index = frame.index
    if index.nlevels > 1:
        frame = frame.reset_index()
    elif index.name not in frame.columns and (index.name or index.dtype.kind == "O"):
        frame = frame.reset_index(names=index.name or "index")
    frame, declared = frame.rename(columns=str), set()
    if repeated := [name for name, count in Counter(frame.columns).items() if count > 1]:
        raise ValueError(f"{what!r} has more than one column named {quoted(repeated)}")
    for name, cells in frame.items():
        kind = cells.dtype.name
        if kind == "category" and len(cells.cat.categories) <= _MOST_CATEGORIES:
            declared.add(name.strip())
        if kind.startswith(("category", "period", "interval")):
            frame[name] = cells.astype(object).map(str, na_action="ignore")
        elif kind.startswith("timedelta"):
            frame[name] = cells.dt.total_seconds()
    return frame, declared
