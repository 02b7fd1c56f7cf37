"""The text format of the GIN and DGCNN papers' code.

The number of graphs; then for each graph "nodes class"; then for each of its nodes
"label degree neighbours... attributes...", where neighbours count from 0 within the graph.
"""

import math
import re
from array import array
from collections.abc import Iterator

import numpy as np

from edgewise.data.graph_data import Data
from edgewise.data.readers.files import File, require
from edgewise.data.readers.numbers import check_range, read_numbers
from edgewise.data.splits import FOLDS, around_fold
from edgewise.data.table import Column, Table

FOLD_NAMES = [f"10fold_idx/test_idx-{fold + 1}.txt" for fold in range(FOLDS)]
_START = re.compile(r"\s*\d+\s*\n\s*\d+\s+-?\d+\s*")


def is_gin_text(file: File) -> bool:
    if not file.name.lower().endswith(".txt"):
        return False
    return bool(_START.fullmatch("\n".join(line for _, line in file.lines(1000)[:2])))


def read_gin_text(main: File, files: dict[str, File]) -> Data:
    lines = iter(main.lines())
    (count,) = _integers(main, lines, 1, "the number of graphs that starts a GIN text file")
    labels, sizes, nodes = [], [], _Nodes()
    for number in range(1, count + 1):
        size, label = _integers(main, lines, 2, f"the size and class of graph {number} of {count}")
        for node in range(size):
            nodes.add(main, *_next(main, lines, f"node {node} of graph {number} of {count}"), size)
        labels.append(label)
        sizes.append(size)
    for extra in lines:
        raise main.error(extra, f"the end of the file, after {count} graphs")

    members = np.repeat(np.arange(count), sizes)
    source = np.repeat(np.arange(len(members)), nodes.degrees)
    target = np.array(nodes.neighbours) + np.cumsum([0, *sizes])[members[source]]
    attributes = np.array(nodes.attributes).reshape(len(members), nodes.width or 0)
    columns = {"node label": Column(np.array(nodes.labels, float), kind="category")}
    columns |= {"node attributes": Column(attributes)} if nodes.width else {}
    name, folds = main.path.stem, _folds(files, count)
    return Data(
        name,
        np.stack([source, target], axis=1),
        Table(name, len(members), columns),
        Table(name, len(source)),
        Table(name, count, {"label": Column(np.array(labels, float), kind="category")}),
        members,
        targets=("label",),
        splits=tuple(around_fold(folds, fold, np.arange(count)) for fold in range(len(folds))),
        in_folds=True,
    )


class _Nodes:
    def __init__(self) -> None:
        self.labels, self.degrees, self.neighbours = array("q"), array("q"), array("q")
        self.attributes = array("d")
        self.width: int | None = None

    def add(self, file: File, number: int, line: str, size: int) -> None:
        words = line.split()
        try:
            degree = int(words[1])
            neighbours, attributes = (
                [*map(int, words[2 : 2 + degree])],
                [*map(float, words[2 + degree :])],
            )
            self.labels.append(int(words[0]))
        except (ValueError, IndexError, OverflowError):
            raise file.error((number, line), "a node's label, degree and neighbours") from None
        self.width = len(attributes) if self.width is None else self.width
        if (len(neighbours), len(attributes)) != (degree, self.width):
            raise file.error(
                (number, line), f"a node with {degree} neighbours and {self.width} attributes"
            )
        if neighbours and not 0 <= min(neighbours) <= max(neighbours) < size:
            raise file.error((number, line), f"a node with neighbours from 0 to {size - 1}")
        if not all(map(math.isfinite, attributes)):
            raise file.error((number, line), "a node with finite attributes")
        self.degrees.append(degree)
        self.neighbours.extend(neighbours)
        self.attributes.extend(attributes)


def _next(file: File, lines: Iterator[tuple[int, str]], what: str) -> tuple[int, str]:
    found = next(lines, None)
    if found is None:
        raise ValueError(f"{file.name!r} ends before {what}")
    return found


def _integers(file: File, lines: Iterator[tuple[int, str]], count: int, what: str) -> list[int]:
    """The first is a count, and so not negative."""
    number, line = _next(file, lines, what)
    if not re.fullmatch(r"\s*\d{1,18}" + r"\s+-?\d{1,18}" * (count - 1) + r"\s*", line):
        raise file.error((number, line), what)
    return [*map(int, line.split())]


def _folds(files: dict[str, File], count: int) -> list[np.ndarray]:
    if not any(name in files for name in FOLD_NAMES):
        return []
    require(files, FOLD_NAMES)
    folds = [read_numbers(files[name], np.int64, 1) for name in FOLD_NAMES]
    for name, fold in zip(FOLD_NAMES, folds, strict=True):
        check_range(files[name], fold, "a graph", 0, count - 1)
    return [fold[:, 0] for fold in folds]
