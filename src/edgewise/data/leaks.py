"""Finding columns that give the target away."""

from collections.abc import Collection, Iterator
from typing import Literal

import numpy as np

from edgewise.data import spelling
from edgewise.data.graph_data import Data, Level, Place
from edgewise.data.kinds import number_share
from edgewise.data.table import Column, Table
from edgewise.data.targets import Target

Likeness = Literal["copies", "determines", "nearly equals"] | None
_ROWS, _LEAST_ROWS, _SLIPS, _EDGES = 5000, 12, 0.02, 1_000_000


def find_leaks(
    data: Data,
    per: Level,
    targets: list[Target],
    truth: np.ndarray,
    train: np.ndarray,
    unused: Collection[Place],
) -> dict[Place, str]:
    """What each suspect column does, judged on the training rows.

    A copy is the target, or one of its classes, under other names or in other units, perhaps with
    gaps or a few slips. A column determines the target if each value goes with one class only.
    """
    found: dict[Place, str] = {}
    passed_over = {*unused, *((per, target.name) for target in targets)}
    for level, rows, labelled in _meetings(data, per, train):
        table = data.tables[level]
        for number, target in enumerate(targets):
            known = np.flatnonzero(~np.isnan(truth[labelled, number]))
            known = known[:: max(1, len(known) // _ROWS)]
            for name, column in table.columns.items():
                is_benchmarks = column.kind is not None and bool(data.targets)
                if (level, name) not in passed_over and not column.is_matrix and not is_benchmarks:
                    verb = _likeness(
                        table, name, rows[known], target, truth[labelled[known], number]
                    )
                    if verb == "copies" or (verb and (level, name) not in found):
                        found[level, name] = f"{verb} the target {target.name!r}"
    return found


def _meetings(
    data: Data, per: Level, train: np.ndarray
) -> Iterator[tuple[Level, np.ndarray, np.ndarray]]:
    """Rows of a table, and the training rows that they belong to."""
    yield per, train, train
    owners: list[tuple[Level, np.ndarray, np.ndarray]] = []
    edges = np.arange(0, len(data.pairs), 1 + len(data.pairs) // _EDGES)
    if per == "node":
        owners += [("edge", edges, ends) for ends in data.pairs[edges].T]
    if data.members is not None and per == "node":
        yield "graph", data.members[train], train
    elif data.members is not None:
        owners += [("node", np.arange(data.nodes.rows), data.members)]
        owners += [("edge", edges, data.members[data.pairs[edges, 0]])]
    for level, rows, labelled in owners:
        is_training = np.isin(labelled, train)
        if len(np.unique(labelled[is_training])) >= _LEAST_ROWS:
            yield level, rows[is_training], labelled[is_training]


def _likeness(
    table: Table, name: str, rows: np.ndarray, target: Target, truth: np.ndarray
) -> Likeness:
    column = table.columns[name].take(rows)
    if target.classes is None:
        return (
            _in_step(table.numbers(name)[rows], truth)
            if number_share(table.columns[name]) == 1
            else None
        )
    classes = truth.astype(int)
    if column.codes is None and len(np.unique(column.numbers[:200])) > max(100, 2 * target.width):
        return "copies" if _marks_a_class(np.isnan(column.numbers), classes) else None
    column = column.as_text()
    names = np.array([*map(spelling.category, target.classes)], object)
    keys = map(spelling.category, column.words)
    values = Column.of_text(
        None if spelling.is_gap(key) and key not in names else key for key in keys
    )
    codes = column.spread(values.codes, -1)
    if _marks_a_class(codes < 0, classes) or (
        len(values.words) == 2 and _marks_a_class(codes == 0, classes)
    ):
        return "copies"
    return _by_classes(codes[codes >= 0], classes[codes >= 0], values.words[:, None] == names)


def _marks_a_class(flags: np.ndarray, classes: np.ndarray) -> bool:
    """Whether the rows with the flag, or those without, are one whole class."""
    sizes = np.bincount(classes)
    for side in flags, ~flags:
        fewer = min(side.sum(), (~side).sum())
        slips = side.sum() + sizes - 2 * np.bincount(classes[side], minlength=len(sizes))
        if fewer >= _LEAST_ROWS / 2 and slips.min() <= _SLIPS * fewer:
            return True
    return False


def _in_step(values: np.ndarray, truth: np.ndarray) -> Likeness:
    values, truth = values[np.isfinite(values)], truth[np.isfinite(values)]
    if len(values) < 2 or np.ptp(values) == 0 or np.ptp(truth) == 0:
        return None
    if len(values) < _LEAST_ROWS:
        return "copies" if np.allclose(values, truth) else None
    # Rows that have the commonest value, such as 0, would agree by chance.
    distinct, counts = np.unique(truth, return_counts=True)
    telling = (truth != 0) & ((truth != distinct[counts.argmax()]) | (counts.max() == 1))
    ratios = values[telling] / truth[telling]
    if (
        len(ratios) >= _LEAST_ROWS / 2
        and np.median(ratios)
        and np.isclose(ratios, np.median(ratios), 1e-5, 0).mean() > 0.8
    ):
        return "copies"
    ranks = [np.unique(each, return_inverse=True)[1] for each in (values, truth)]
    best = max(abs(np.corrcoef(*pair)[0, 1]) for pair in (ranks, (values, truth)))
    return "copies" if best > 0.99999 else "nearly equals" if best > 0.99 else None


def _by_classes(codes: np.ndarray, classes: np.ndarray, is_same: np.ndarray) -> Likeness:
    """`is_same` says for each value and class whether they have one name."""
    if len(np.unique(classes)) < 2:
        return None
    counts = np.zeros(is_same.shape, int)
    np.add.at(counts, (codes, classes), 1)
    # Slips count against the rows outside the largest class, or any column would fit a rare one.
    slips = _SLIPS * (len(codes) - counts.sum(0).max())
    if counts[~is_same].sum() <= slips:
        return "copies"
    if len(codes) < max(_LEAST_ROWS, 3 * len(counts)) or len(codes) - counts.max(1).sum() > slips:
        return None
    return "copies" if len(codes) - counts.max(0).sum() <= slips else "determines"
