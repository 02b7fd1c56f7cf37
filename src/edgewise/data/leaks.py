"""Finding columns that give the target away."""

from typing import Literal

import numpy as np

from edgewise.data import spelling
from edgewise.data.kinds import number_share
from edgewise.data.table import Column, Table
from edgewise.data.targets import Target

_ROWS, _LEAST_ROWS, _AGREEMENT = 5000, 12, 0.98


def likeness(
    table: Table, name: str, rows: np.ndarray, target: Target, truth: np.ndarray
) -> Literal["copies", "determines"] | None:
    """How a column's rows relate to the target's values for them.

    A copy is the target under other names or in other units, perhaps with gaps or a few slips.
    A column determines the target if each of its values goes with one class only.
    """
    if table.columns[name].is_matrix:
        return None
    known = np.flatnonzero(~np.isnan(truth))
    known = known[:: max(1, len(known) // _ROWS)]
    column, truth = table.columns[name].take(rows[known]), truth[known]
    if target.classes is None:
        is_numeric = number_share(column) == 1
        return (
            "copies" if is_numeric and _in_step(table.numbers(name)[rows[known]], truth) else None
        )
    if column.codes is None and len(np.unique(column.numbers[:200])) > max(100, 2 * target.width):
        return None
    return _by_classes(column.as_text(), truth.astype(int), target.classes)


def _in_step(values: np.ndarray, truth: np.ndarray) -> bool:
    """Whether they are equal, or rise and fall together without fail."""
    values, truth = values[np.isfinite(values)], truth[np.isfinite(values)]
    if len(values) < 2 or np.ptp(values) == 0 or np.ptp(truth) == 0:
        return False
    if np.isclose(values, truth, rtol=1e-6, atol=0).mean() >= _AGREEMENT:
        return True
    ranks = [np.unique(each, return_inverse=True)[1] for each in (values, truth)]
    best = max(abs(np.corrcoef(*pair)[0, 1]) for pair in (ranks, (values, truth)))
    return len(values) >= _LEAST_ROWS and best > 0.99999


def _by_classes(
    column: Column, truth: np.ndarray, classes: list[str]
) -> Literal["copies", "determines"] | None:
    keys = [
        None if word.casefold() in spelling.GAPS else spelling.category(word)
        for word in column.words
    ]
    values = Column.of_text(keys)
    codes = column.spread(values.codes, -1)
    codes, truth = codes[codes >= 0], truth[codes >= 0]
    if len(np.unique(truth)) < 2:
        return None
    counts = np.zeros((len(values.words), len(classes)), int)
    np.add.at(counts, (codes, truth), 1)
    # Slips count against the rows outside the largest class, or any column would fit a rare one.
    slips = (1 - _AGREEMENT) * (len(codes) - counts.sum(0).max())
    is_same = values.words[:, None] == np.array([*map(spelling.category, classes)], object)
    if counts[~is_same].sum() <= slips:
        return "copies"
    if len(codes) < max(_LEAST_ROWS, 3 * len(counts)) or len(codes) - counts.max(1).sum() > slips:
        return None
    return "copies" if len(codes) - counts.max(0).sum() <= slips else "determines"
