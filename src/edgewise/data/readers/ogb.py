"""The folders of the Open Graph Benchmark (Hu et al. 2020), for nodes or for graphs."""

import numpy as np

from edgewise.data.graph_data import Data, Split, check_node_count
from edgewise.data.readers.files import File, require
from edgewise.data.readers.numbers import check_range, numbered_columns, read_beside, read_numbers
from edgewise.data.table import Column, Table

_PARTS = {"train": "train", "validation": "valid", "test": "test"}


def is_ogb(file: File) -> bool:
    return file.path.match("raw/num-node-list.csv*")


def read_ogb(main: File, everything: list[File]) -> Data:
    """Node numbers start afresh in each graph. Features that are all integers are categories."""
    root = main.path.parent.parent
    near = (file for file in everything if file.path.is_relative_to(root))
    files = {str(file.path.relative_to(root)).split(".")[0]: file for file in near}
    require(files, ["raw/edge", "raw/num-edge-list"])
    name, sizes = root.name or "ogb", read_numbers(main, np.int64, 1)[:, 0]
    counts = read_beside(files["raw/num-edge-list"], np.int64, len(sizes), main.name)[:, 0]
    check_node_count(int(sizes.sum()))
    pairs = read_beside(files["raw/edge"], np.int64, counts.sum(), "num-edge-list")
    owners = np.repeat(np.arange(len(sizes)), counts)
    if len(strays := np.flatnonzero(((pairs < 0) | (pairs >= sizes[owners, None])).any(1))):
        raise files["raw/edge"].error(
            files["raw/edge"].lines()[strays[0]], "two nodes of its graph"
        )

    def table(per: str, count: int) -> Table:
        columns: dict[str, Column] = {}
        if file := files.get(f"raw/{per}-feat"):
            rows = read_beside(file, np.float64, count, f"the list of {per}s")
            is_coded = len(sizes) > 1 and (rows == rows.round()).all()
            columns = numbered_columns(per, rows, "category") if is_coded else {per: Column(rows)}
        if file := files.get(f"raw/{per}-label"):
            columns |= numbered_columns("label", _labels(file, count), None)
        return Table(name, count, columns)

    nodes, graphs = table("node", int(sizes.sum())), table("graph", len(sizes))
    labelled = graphs if len(sizes) > 1 else nodes
    return Data(
        name,
        pairs + (sizes.cumsum() - sizes)[owners, None],
        nodes,
        table("edge", len(pairs)),
        graphs if len(sizes) > 1 else None,
        np.repeat(np.arange(len(sizes)), sizes) if len(sizes) > 1 else None,
        directed=len(sizes) == 1,
        targets=tuple(column for column in labelled if column.startswith("label")),
        splits=_splits(files, labelled.rows),
    )


def _labels(file: File, count: int) -> np.ndarray:
    """Unlike features, these have gaps."""
    with file.text() as stream:
        lines = stream.read().splitlines()
    if len(lines) != count:
        raise ValueError(f"{file.name!r} has {len(lines)} rows, and needs {count}")
    try:
        return np.array(
            [[float(cell.strip('"') or "nan") for cell in line.split(",")] for line in lines]
        )
    except ValueError as error:
        raise ValueError(f"{file.name!r} needs as many numbers in each row: {error}") from error


def _splits(files: dict[str, File], count: int) -> tuple[Split, ...]:
    first = min(
        (key for key in files if key.startswith("split/") and key.endswith("/train")), default=None
    )
    if first is None:
        return ()
    keys = {part: first.removesuffix("train") + word for part, word in _PARTS.items()}
    require(files, [*keys.values()])
    split = {part: read_numbers(files[key], np.int64, 1) for part, key in keys.items()}
    for part, key in keys.items():
        check_range(files[key], split[part], "a row", 0, count - 1)
    return ({part: rows[:, 0] for part, rows in split.items()},)
