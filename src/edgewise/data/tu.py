"""The TU format of Morris et al. 2020: NAME_A.txt, NAME_graph_indicator.txt and the rest."""

import numpy as np

from edgewise.data.collection import Collection, Columns
from edgewise.data.files import File, require
from edgewise.data.numbers import check_range, read_numbers


def is_tu(file: File) -> bool:
    return file.name.endswith("_A.txt")


def read_tu(main: File, files: dict[str, File]) -> Collection:
    """Nodes and graphs count from 1, and a row of another file belongs to the same row of these."""
    name = main.name.removesuffix("_A.txt")
    members_name, labels_name = f"{name}_graph_indicator.txt", f"{name}_graph_labels.txt"
    if labels_name not in files and f"{name}_graph_attributes.txt" in files:
        raise ValueError(f"{name!r} has numbers to predict but no classes ({labels_name!r})")
    require(files, [members_name, labels_name])
    labels = read_numbers(files[labels_name], np.int64, 1)[:, 0]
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

    def optional(part: str, dtype: type[np.generic], count: int, beside: str) -> np.ndarray:
        file = files.get(f"{name}_{part}.txt")
        if file is None:
            return np.empty((count, 0), dtype)
        rows = read_numbers(file, dtype)
        if len(rows) != count:
            raise ValueError(f"{file.name!r} has {len(rows)} rows but {beside!r} has {count}")
        return rows

    nodes, edges = (
        Columns(
            optional(f"{per}_labels", np.int64, *rows),
            optional(f"{per}_attributes", np.float64, *rows),
        )
        for per, rows in [("node", (len(members), members_name)), ("edge", (len(pairs), main.name))]
    )
    return Collection(name, pairs, members, labels, nodes, edges)
