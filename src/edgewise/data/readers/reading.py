"""`ew.read` and `ew.prepare`."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from edgewise.data.features import locate
from edgewise.data.graph_data import Data
from edgewise.data.readers.catalog import BY_SUFFIX, read_dataset
from edgewise.data.readers.graph_files import from_networkx
from edgewise.data.readers.molecules import read_molecules
from edgewise.data.readers.roles import ROLES, Options
from edgewise.data.readers.tables import read_tables, with_graph_table
from edgewise.data.store import is_store, open_store, write_store


def table_options(
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    earlier: Mapping[str, str] | None = None,
    **columns: str | None,
) -> Options:
    if unknown := set(columns) - set(ROLES):
        raise TypeError(f"read() has no option {min(unknown)!r}")
    if decimal not in (None, ".", ","):
        raise ValueError(f"the decimal mark is '.' or ',', not {decimal!r}")
    try:
        is_utf8 = codecs.lookup(encoding).name == "utf-8"
    except LookupError:
        raise ValueError(f"there is no encoding {encoding!r}") from None
    named = {role: str(name) for role, name in columns.items() if name is not None}
    return Options(named, earlier or {}, header, decimal, "utf-8-sig" if is_utf8 else encoding)


def read(
    dataset: Any = None,
    *,
    nodes: Any = None,
    edges: Any = None,
    graphs: Any = None,
    molecules: Any = None,
    directed: bool = False,
    **options: Any,
) -> Data:
    """A graph, or many, with the columns of its nodes and edges.

    A table is a CSV, TSV or Parquet file, a data frame, or a dict of columns.

    Args:
        dataset: a known name, a benchmark folder or archive, a graph file, a store, or a NetworkX
            graph.
        nodes, edges: tables. Edges alone are enough.
        graphs: a table with the features and targets of whole graphs.
        molecules: a table with a column of SMILES, an SDF file, or one or more SMILES strings.
        directed: keep each edge's direction.
        id, source, destination, weight, graph_id, smiles_column: columns, where they have
            unusual names.
        header: True if every table starts with names; False if the edges start with an edge.
        decimal: "." or ",", where the numbers do not show it.
        encoding: of text files; UTF-8 by default.
    """
    how = table_options(**options)
    if nodes is not None and edges is None:
        raise ValueError("a table of nodes needs a table of edges (--edges)")
    if sum(source is not None for source in (dataset, edges, molecules)) != 1:
        raise ValueError(
            "give one input: --dataset, --molecules, or --edges with or without --nodes"
        )
    if isinstance(dataset, str | PathLike) and is_store(Path(dataset).expanduser()):
        if graphs is not None or how.named:
            raise ValueError(
                "a store was read when it was prepared, and takes no options for columns"
            )
        data = open_store(Path(dataset).expanduser())
        if directed and not data.directed:
            raise ValueError(f"the store {str(dataset)!r} was prepared without --directed")
        return data
    if isinstance(edges, str | PathLike) and Path(edges).suffix.lower() in BY_SUFFIX:
        raise ValueError(f"{Path(edges).name!r} is no table; give it as --dataset")
    if edges is not None:
        data = read_tables(nodes, edges, graphs, how)
    elif molecules is not None:
        data = read_molecules(molecules, how)
    elif isinstance(dataset, str | PathLike):
        data = read_dataset(dataset if isinstance(dataset, str) else Path(dataset), how)
    elif hasattr(dataset, "is_multigraph"):
        data = from_networkx(dataset, "graph", how)
    else:
        raise TypeError(
            f"a data set is a name, a path or a NetworkX graph, not a {type(dataset).__name__}; "
            "pass a table as nodes=, edges= or molecules="
        )
    if graphs is not None and edges is None:
        data = with_graph_table(data, graphs, how)
    if directed and not data.directed:
        data = replace(data, notes=(*data.notes, f"The edges of {data.name!r} have no direction."))
    return data.with_distinct_edges(directed and data.directed)


def prepare(
    dataset: Any = None,
    *,
    out: str | Path,
    target: str | Sequence[str] = (),
    overwrite: bool = False,
    **inputs: Any,
) -> Data:
    """Read tables that may be larger than memory into a store, which `ew.read(out)` then maps.

    Args:
        target: the columns that `fit` predicts unless it is told others.
        inputs: as for `ew.read`.
    """

    def build() -> Data:
        data = read(dataset, **inputs)
        names = [
            locate(data, name)[0][1] for name in ([target] if isinstance(target, str) else target)
        ]
        return replace(data, targets=tuple(names) or data.targets)

    return write_store(Path(out).expanduser(), build, overwrite)
