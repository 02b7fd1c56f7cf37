"""The Planetoid format of Yang, Cohen and Salakhutdinov 2016: Cora, Citeseer and Pubmed."""

import numpy as np
import scipy.sparse

from edgewise.data.graph_data import Data
from edgewise.data.readers.files import File, require
from edgewise.data.readers.numbers import read_numbers
from edgewise.data.readers.pickles import read_pickle
from edgewise.data.table import Column, Table

_PARTS = "allx", "ally", "tx", "ty", "y", "graph", "test.index"
_VALIDATION_NODES = 500
MOST_FEATURES = 10_000_000


def is_planetoid(file: File) -> bool:
    return file.path.match("ind.*.graph")


def read_planetoid(main: File, near: dict[str, File]) -> Data:
    """With the public split, and with each row of features scaled to sum 1.

    `allx` and `ally` describe the first nodes, and `tx` and `ty` those listed in `test.index`.
    A node in neither has no features and no label.
    """
    name = main.path.stem.removeprefix("ind.")
    require(near, [f"ind.{name}.{part}" for part in _PARTS])
    files = {part: near[f"ind.{name}.{part}"] for part in _PARTS}
    allx, ally, tx, ty, y = (_read_matrix(files[part]) for part in _PARTS[:5])
    test = read_numbers(files["test.index"], np.int64, 1)[:, 0].tolist()
    pairs, listed_nodes = _read_pairs(files["graph"])
    for one, one_size, other, other_size, what in [
        ("allx", allx.shape[0], "ally", ally.shape[0], "rows"),
        ("tx", tx.shape[0], "ty", ty.shape[0], "rows"),
        ("test.index", len(test), "tx", tx.shape[0], "rows"),
        ("tx", tx.shape[1], "allx", allx.shape[1], "columns"),
        ("ty", ty.shape[1], "ally", ally.shape[1], "columns"),
        ("y", y.shape[1], "ally", ally.shape[1], "columns"),
    ]:
        if one_size != other_size:
            raise ValueError(
                f"{files[one].name!r} has {one_size} {what} "
                f"but {files[other].name!r} has {other_size}"
            )

    first = allx.shape[0]
    most_nodes = max(first + len(test), listed_nodes)
    _check_range(files["test.index"], test, first, most_nodes)
    if len(set(test)) < len(test):
        raise ValueError(f"{files['test.index'].name!r} lists a node more than once")
    num_nodes = max(test, default=first - 1) + 1
    _check_range(files["graph"], [node for pair in pairs for node in pair], 0, num_nodes)

    nodes = np.array([*range(first), *test], np.int64)
    labels = np.full(num_nodes, np.nan)
    labels[nodes] = np.concatenate([_labels(files["ally"], ally), _labels(files["ty"], ty)])
    validation = np.arange(y.shape[0], min(y.shape[0] + _VALIDATION_NODES, first))
    parts = {
        "train": np.arange(min(y.shape[0], first)),
        "validation": validation,
        "test": np.sort(nodes[first:]),
    }
    split = {part: ids[~np.isnan(labels[ids])] for part, ids in parts.items()}
    for part, ids in split.items():
        if not len(ids):
            raise ValueError(f"{name!r} has no labelled nodes for the {part} set")

    x = _features(scipy.sparse.vstack([allx, tx]), nodes, num_nodes)
    columns = {"words": Column(x, kind="ready"), "label": Column(labels, kind="category")}
    return Data(
        name,
        np.array(pairs, np.int64).reshape(-1, 2),
        Table(name, num_nodes, columns),
        Table(name, len(pairs)),
        targets=("label",),
        splits=(split,),
    )


def _read_matrix(file: File) -> scipy.sparse.csr_array:
    content = read_pickle(file)
    if not isinstance(content, np.ndarray | scipy.sparse.csr_array) or content.ndim != 2:
        raise ValueError(f"{file.name!r} does not hold a matrix")
    if not 0 < content.shape[1] <= MOST_FEATURES:
        raise ValueError(f"{file.name!r} has {content.shape[1]} columns, not 1 to {MOST_FEATURES}")
    matrix = scipy.sparse.csr_array(content.astype(np.float64))
    if not np.isfinite(matrix.data).all():
        raise ValueError(f"{file.name!r} holds NaN or infinite values")
    return matrix


def _read_pairs(file: File) -> tuple[list[tuple[int, int]], int]:
    """Every entry of the adjacency lists, and how many lists there are."""
    lists = read_pickle(file)
    if not isinstance(lists, dict) or not all(
        isinstance(others, list) and all(isinstance(node, int) for node in (key, *others))
        for key, others in lists.items()
    ):
        raise ValueError(f"{file.name!r} does not hold a list of neighbours for each node")
    return [(node, other) for node, others in lists.items() for other in others], len(lists)


def _check_range(file: File, nodes: list[int], start: int, stop: int) -> None:
    stray = next((node for node in nodes if not start <= node < stop), None)
    if stray is not None:
        raise ValueError(f"{file.name!r} names node {stray}, outside {start} to {stop - 1}")


def _labels(file: File, one_hot: scipy.sparse.csr_array) -> np.ndarray:
    rows, classes = one_hot.nonzero()
    if len(set(rows)) < len(rows):
        raise ValueError(f"{file.name!r} gives a node more than one class")
    labels = np.full(one_hot.shape[0], np.nan)
    labels[rows] = classes
    return labels


def _features(
    rows: scipy.sparse.csr_array, nodes: np.ndarray, num_nodes: int
) -> scipy.sparse.csr_array:
    entries, totals = rows.tocoo(), abs(rows).sum(axis=1)
    values = entries.data / np.where(totals > 0, totals, 1)[entries.row]
    shape = num_nodes, rows.shape[1]
    return scipy.sparse.csr_array(
        (values.astype(np.float32), (nodes[entries.row], entries.col)), shape
    )
