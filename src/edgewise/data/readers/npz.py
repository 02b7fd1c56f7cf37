"""NumPy archives: the layouts of Shchur et al. 2018 and Platonov et al. 2023, and atoms in 3D."""

import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse

from edgewise.data.graph_data import Data, check_node_count
from edgewise.data.readers.files import File
from edgewise.data.readers.roles import Options
from edgewise.data.table import Column, Table, quoted

Arrays = Mapping[str, np.ndarray]
_BOND_LENGTH = 1.9  # ångströms; longer than the bonds among H, C, N, O and F


def read_npz(file: File, options: Options) -> Data:
    try:
        with file.open() as stream:
            if not zipfile.is_zipfile(stream):
                raise ValueError("it is not a NumPy archive")
            stream.seek(0)
            arrays = np.load(stream, allow_pickle=False)
            for key, read in [
                ("adj_indptr", _csr_layout),
                ("edges", _edge_layout),
                ("pos", _atoms),
            ]:
                if key in arrays:
                    return read(file.path.stem, arrays)
            raise ValueError(f"it has {quoted(arrays)}, and needs 'adj_indptr', 'edges' or 'pos'")
    except (ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"cannot read {file.name!r}: {error}") from error


def _matrix(arrays: Arrays, key: str) -> Any:
    parts = tuple(arrays[f"{key}_{part}"] for part in ("data", "indices", "indptr"))
    matrix = scipy.sparse.csr_array(parts, tuple(arrays[f"{key}_shape"]))
    matrix.check_format()
    return matrix


def _nodes(name: str, count: int, x: Any, labels: Column | None) -> Table:
    check_node_count(count)
    columns = {
        "features": None if x is None else Column(x.reshape(x.shape[0], -1)),
        "label": labels,
    }
    for key, column in columns.items():
        rows = (
            count
            if column is None
            else (column.codes if column.numbers is None else column.numbers).shape[0]
        )
        if rows != count:
            raise ValueError(f"it has {count:,} nodes, but {rows:,} rows of {key}")
    return Table(name, count, {key: column for key, column in columns.items() if column})


def _labels(values: np.ndarray | None, names: np.ndarray | None = None) -> Column | None:
    if values is None:
        return None
    if values.ndim != 1:
        raise ValueError(f"its labels have the shape {values.shape}, and need one dimension")
    if values.dtype.kind == "f":
        return Column(values.astype(float))
    if names is not None or values.dtype.kind in "US":
        words = values if names is None else np.where(values < 0, "", names.astype(str)[values])
        return Column.of_text(words.astype(str).tolist())
    return Column(np.where(values < 0, np.nan, values), kind="category")


def _csr_layout(name: str, arrays: Any) -> Data:
    adjacency = _matrix(arrays, "adj").tocoo()
    x = _matrix(arrays, "attr") if "attr_indptr" in arrays else arrays.get("attr_matrix")
    try:
        class_names = arrays.get("class_names")
    except ValueError:  # some copies hold them as a pickle
        class_names = None
    nodes = _nodes(name, max(adjacency.shape), x, _labels(arrays.get("labels"), class_names))
    weights = (
        {} if (adjacency.data == 1).all() else {"weight": Column(adjacency.data.astype(float))}
    )
    return Data(
        name,
        np.stack([adjacency.row, adjacency.col], axis=1),
        nodes,
        Table(name, adjacency.nnz, weights),
        directed=True,
        weight=next(iter(weights), None),
        targets=("label",) if "label" in nodes.columns else (),
    )


def _edge_layout(name: str, arrays: Any) -> Data:
    pairs, x, labels = arrays["edges"], arrays["node_features"], arrays.get("node_labels")
    nodes = _nodes(name, len(x), x, _labels(labels))
    if pairs.shape[1:] != (2,) or pairs.dtype.kind not in "iu":
        raise ValueError(f"'edges' needs two columns of integers, and has the shape {pairs.shape}")
    if len(strays := pairs[(pairs < 0) | (pairs >= len(x))]):
        raise ValueError(f"'edges' names node {strays[0]}, outside 0 to {len(x) - 1}")
    keys = {"train": "train_masks", "validation": "val_masks", "test": "test_masks"}
    masks = [arrays[key].reshape(-1, len(x)) for key in keys.values() if "train_masks" in arrays]
    return Data(
        name,
        pairs.astype(np.int64),
        nodes,
        Table(name, len(pairs)),
        directed=True,
        targets=() if labels is None else ("label",),
        splits=tuple(
            dict(zip(keys, map(np.flatnonzero, rows), strict=True))
            for rows in zip(*masks, strict=True)
        ),
    )


def _atoms(name: str, arrays: Any) -> Data:
    """Atoms that are as near as bonded ones are joined, and an edge has its length."""
    from scipy.spatial import KDTree

    sizes, elements, places = arrays["num_atoms"].astype(np.int64), arrays["z"], arrays["pos"]
    if not sizes.sum() == len(elements) == len(places):
        raise ValueError("'num_atoms' must add up to the lengths of 'z' and 'pos'")
    members = np.repeat(np.arange(len(sizes)), sizes)
    apart = np.column_stack([places, members * 10.0 * _BOND_LENGTH])
    pairs = KDTree(apart).query_pairs(_BOND_LENGTH, output_type="ndarray")
    lengths = np.linalg.norm(places[pairs[:, 0]] - places[pairs[:, 1]], axis=1)
    return Data(
        name,
        pairs,
        Table(name, len(members), {"element": Column(elements.astype(float), kind="category")}),
        Table(name, len(pairs), {"length": Column(lengths.astype(float))}),
        Table(name, len(sizes)),
        members,
        graph_ids={"id": arrays["index"]} if "index" in arrays else None,
    )
