"""From many labelled graphs, as a file lists them, to features and a split."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from edgewise import wl
from edgewise.data.dataset import Dataset
from edgewise.graph import Graph

FOLDS = 10
MOST_VALUES = 1 << 30  # in the features of all nodes, or of all edges
_BINS_PER_DOUBLING = 4


class Columns(NamedTuple):
    """A row for each node or edge. Either may have no columns."""

    categories: np.ndarray
    numbers: np.ndarray


class Collection(NamedTuple):
    name: str
    pairs: np.ndarray  # [rows, 2], in one direction or both, perhaps repeated
    members: np.ndarray  # each node's graph
    labels: np.ndarray  # each graph's class
    nodes: Columns
    edges: Columns
    folds: list[np.ndarray] | None = None  # published test sets


def prepare(raw: Collection, seed: int) -> Dataset:
    classes, labels = np.unique(raw.labels, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"{raw.name!r} needs graphs of at least 2 classes, and has {len(classes)}")
    rows, merged = _distinct_edges(raw)
    source, target = np.sort(raw.pairs[rows], axis=1).T
    graph = Graph(source, target, len(raw.members), graph_index=raw.members, num_graphs=len(labels))
    graph = graph.to_undirected()
    rows = rows[graph.parent_edges.numpy()]  # type: ignore[union-attr]

    split = _split(raw.folds or _dealt_folds(graph, raw.nodes, labels, seed), len(labels), seed)
    trains = np.isin(raw.members, split["train"])
    x = _encoded("node", raw.nodes, trains)
    if x is None:
        bins = (_BINS_PER_DOUBLING * np.log2(graph.in_degree().numpy() + 1)).astype(np.int64)
        x = _encoded("node", Columns(bins[:, None], raw.nodes.numbers), trains)
    edges = Columns(raw.edges.categories[rows], raw.edges.numbers[rows])
    return Dataset(
        raw.name,
        graph,
        torch.ones(graph.num_nodes, 1) if x is None else x,
        torch.from_numpy(labels),
        [str(name) for name in classes],
        {part: torch.from_numpy(graphs) for part, graphs in split.items()},
        per="graph",
        edge_x=_encoded("edge", edges, trains[raw.pairs[rows, 0]]),
        merged_edges=merged,
    )


def _row_codes(*columns: np.ndarray) -> np.ndarray:
    """Integers that are equal where whole rows are. Much quicker than `unique` with an axis."""
    codes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        values, places = np.unique(column, return_inverse=True)
        codes = np.unique(codes * len(values) + places, return_inverse=True)[1]
    return codes


def _distinct_edges(raw: Collection) -> tuple[np.ndarray, int]:
    """The first row of each undirected edge, and how many rows repeat another exactly."""
    low, high = np.sort(raw.pairs, axis=1).T
    codes = _row_codes(low * len(raw.members) + high, *raw.edges.categories.T, *raw.edges.numbers.T)
    distinct = np.count_nonzero(np.bincount(2 * codes + (raw.pairs[:, 0] == low)))
    return np.sort(np.unique(codes, return_index=True)[1]), len(codes) - int(distinct)


def _dealt_folds(graph: Graph, nodes: Columns, labels: np.ndarray, seed: int) -> list[np.ndarray]:
    """Stratified folds, which ten seeds in a row share."""
    size = 2 if _comes_in_pairs(graph, nodes) else 1
    groups = np.random.default_rng(seed // FOLDS % 2**64).permutation(len(labels) // size)
    groups = groups[labels[groups * size].argsort(kind="stable")]
    graphs, count = groups[:, None] * size + np.arange(size), min(FOLDS, len(groups))
    return [graphs[fold::count].ravel() for fold in range(count)]


def _comes_in_pairs(graph: Graph, nodes: Columns) -> bool:
    """Whether graphs 2i and 2i + 1 always look the same to 1-WL, as in EXP.

    A model that had learnt one of such a pair would know its answer for the other.
    """
    sizes = graph.graph_index.bincount(minlength=graph.num_graphs)
    if not torch.equal(sizes[::2], sizes[1::2]):
        return False
    colors = _row_codes(np.zeros(graph.num_nodes), *nodes.categories.T, *nodes.numbers.T)
    classes = wl.classes(graph, torch.from_numpy(colors))
    return torch.equal(classes[::2], classes[1::2])


def _split(folds: list[np.ndarray], count: int, seed: int) -> dict[str, np.ndarray]:
    test = np.unique(folds[seed % len(folds)])
    validation = np.setdiff1d(folds[(seed + 1) % len(folds)], test)
    train = np.setdiff1d(np.arange(count), np.concatenate([test, validation]))
    split = {"train": train, "validation": validation, "test": test}
    for part, graphs in split.items():
        if not len(graphs):
            raise ValueError(f"of the {count} graphs, none is left for the {part} set")
    return split


def _encoded(per: str, columns: Columns, trains: np.ndarray) -> Tensor | None:
    """Categories one-hot, then numbers standardised on the training rows. None for no columns."""
    coded = [np.unique(column, return_inverse=True) for column in columns.categories.T]
    coded = [(values, places) for values, places in coded if len(values) > 1]
    rows, extra = columns.numbers.shape
    width = sum(len(values) for values, _ in coded) + extra
    if rows * width > MOST_VALUES:
        raise ValueError(
            f"{rows:,} {per}s with {width:,} features, one for each distinct label, "
            f"are over the limit of {MOST_VALUES:,} values"
        )
    if not width or not trains.any():
        return None
    out, start = np.zeros((rows, width), np.float32), 0
    for values, places in coded:
        out[np.arange(rows), start + places] = 1
        start += len(values)
    known = columns.numbers[trains]
    # A constant's deviation may be a rounding error rather than 0.
    spread = np.where(known.max(0) > known.min(0), known.std(0), np.inf)
    out[:, start:] = (columns.numbers - known.mean(0)) / spread
    return torch.from_numpy(out)
