"""Dividing rows into training, validation and test sets."""

import heapq
from collections.abc import Sequence

import numpy as np

from edgewise.data import spelling
from edgewise.data.graph_data import Split
from edgewise.data.table import Table, quoted

PARTS, FOLDS = ("train", "validation", "test"), 10
_WORDS = dict.fromkeys(["train", "training"], 0) | dict.fromkeys(["test", "testing", "holdout"], 2)
_WORDS |= dict.fromkeys(["val", "valid", "validation", "validate", "dev"], 1)
_WORDS |= dict.fromkeys(["unlabeled", "unlabelled", "unused", "predict"], -1)


def generator(seed: int) -> np.random.Generator:
    return np.random.default_rng(seed % 2**64)


def _of_parts(parts: np.ndarray) -> Split:
    return {name: np.flatnonzero(parts == number) for number, name in enumerate(PARTS)}


def names_parts(table: Table, name: str) -> bool:
    words = table.columns[name].words
    parts = set() if words is None or len(words) > 20 else {_WORDS.get(w.casefold()) for w in words}
    return parts == {0} or (0 in parts and bool(parts & {1, 2}))


def by_column(table: Table, name: str) -> Split:
    """A row with a gap is in no part."""
    column = table.columns[name].as_text()
    parts = [-1 if spelling.is_gap(word) else _WORDS.get(word.casefold()) for word in column.words]
    if strays := [word for word, part in zip(column.words, parts, strict=True) if part is None]:
        raise ValueError(
            f"the split column {name!r} must hold train, validation or test, not {quoted(strays)}"
        )
    return _of_parts(column.spread(parts, -1))


def in_order(groups: np.ndarray, shares: Sequence[float]) -> Split:
    """Group 0 comes first, and each group stays whole. No part with a share is left empty."""
    sizes = np.bincount(groups)
    middles = (sizes.cumsum() - sizes / 2) / sizes.sum()
    first, second = np.searchsorted(middles, np.cumsum(shares[:2]))
    second = np.clip(second, 2, max(2, len(sizes) - bool(shares[2])))
    first = np.clip(first, 1, second - 1)
    return _of_parts((groups >= first).astype(int) + (groups >= second))


def _dealt(groups: np.ndarray, strata: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The groups, shuffled and then sorted by the stratum of their first rows; and that stratum."""
    strata = strata[np.unique(groups, return_index=True)[1]]
    order = generator(seed).permutation(len(strata))
    order = order[strata[order].argsort(kind="stable")]
    return order, strata[order]


def at_random(groups: np.ndarray, strata: np.ndarray, shares: Sequence[float], seed: int) -> Split:
    """Each stratum is spread evenly along one line, which is then cut. Each has a training row."""
    order, strata = _dealt(groups, strata, seed)
    _, starts, members, counts = np.unique(strata, True, True, True)
    turns = np.arange(len(order)) - starts[members]
    places = (turns + generator(seed + 1).random(len(counts))[members]) / counts[members]
    line = order[np.where(turns == 0, 0, places).argsort(kind="stable")]
    return in_order(line.argsort()[groups], shares)


def large_first(groups: np.ndarray, shares: Sequence[float], seed: int) -> Split:
    """At random, but a group that would fill half of a held-out part goes to training."""
    sizes = np.bincount(groups)
    is_small = sizes <= max(1, len(groups) * min(share for share in shares if share) / 2)
    line = np.lexsort([generator(seed).random(len(sizes)), np.where(is_small, 0, -sizes)])
    return in_order(line.argsort()[groups], shares)


def folds(groups: np.ndarray, strata: np.ndarray, count: int, seed: int) -> list[np.ndarray]:
    order, _ = _dealt(groups, strata, seed)
    count = min(count, len(order))
    turns, sizes = order.argsort() % count, np.bincount(groups)
    if sizes.min() < sizes.max():  # the largest first, each to the fold that is smallest so far
        filled = [(0, -fold) for fold in reversed(range(count))]
        for group in order[(-sizes[order]).argsort(kind="stable")].tolist():
            size, negated = filled[0]
            turns[group] = -negated
            heapq.heapreplace(filled, (size + int(sizes[group]), negated))
    turn = turns[groups]
    return [np.flatnonzero(turn == fold) for fold in range(count)]


def around_fold(parts: list[np.ndarray], fold: int, rows: np.ndarray) -> Split:
    """One fold tests, the next validates, and the rest of the rows train."""
    test = np.unique(parts[fold % len(parts)])
    validation = np.setdiff1d(parts[(fold + 1) % len(parts)], test)
    train = np.setdiff1d(rows, np.concatenate([test, validation]))
    return {"train": train, "validation": validation, "test": test}
