"""The TU format of Morris et al. 2020: NAME_A.txt, NAME_graph_indicator.txt and the rest."""

import numpy as np

from edgewise.data.graph_data import Data
from edgewise.data.readers.files import File, require
from edgewise.data.readers.numbers import check_range, numbered_columns, read_beside, read_numbers
from edgewise.data.table import Column, Table


def is_tu(file: File) -> bool:
    return file.name.endswith("_A.txt")


def read_tu(main: File, files: dict[str, File]) -> Data:
    """Nodes and graphs count from 1, and a row of another file belongs to the same row of these."""
    name = main.name.removesuffix("_A.txt")
    members_name, labels_name = f"{name}_graph_indicator.txt", f"{name}_graph_labels.txt"
    if labels_name not in files and f"{name}_graph_attributes.txt" in files:
        labels_name = f"{name}_graph_attributes.txt"
        labels, kind = read_numbers(files[labels_name], np.float64), "number"
    else:
        require(files, [labels_name])
        labels, kind = read_numbers(files[labels_name], np.int64, 1), "category"
    require(files, [members_name])
    members, pairs = read_numbers(files[members_name], np.int64, 1), read_numbers(main, np.int64, 2)
    if members.max(initial=0) != len(labels):
        raise ValueError(
            f"{labels_name!r} has {len(labels)} rows, "
            f"but the last graph in {members_name!r} is {members.max(initial=0)}"
        )
    check_range(files[members_name], members, "a graph", 1, len(labels))
    check_range(main, pairs, "two nodes", 1, len(members))
    members, pairs = members[:, 0] - 1, pairs - 1
    crossing = (members[pairs[:, 0]] != members[pairs[:, 1]]).nonzero()[0]
    if len(crossing):
        raise main.error(main.lines()[crossing[0]], "two nodes of one graph")

    def table(per: str, count: int, beside: str) -> Table:
        columns: dict[str, Column] = {}
        if file := files.get(f"{name}_{per}_labels.txt"):
            rows = read_beside(file, np.int64, count, beside)
            columns |= numbered_columns(f"{per} label", rows, "category")
        if file := files.get(f"{name}_{per}_attributes.txt"):
            columns[f"{per} attributes"] = Column(read_beside(file, np.float64, count, beside))
        return Table(name, count, columns)

    graphs = Table(name, len(labels), numbered_columns("label", labels, kind))
    nodes, edges = table("node", len(members), members_name), table("edge", len(pairs), main.name)
    return Data(
        name, pairs, nodes, edges, graphs, members, first_id=1, targets=(*graphs,), in_folds=True
    )
