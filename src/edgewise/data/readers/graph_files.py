"""GraphML, GML, graph6 and Matrix Market, through NetworkX and SciPy."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np

from edgewise.data.graph_data import Data, check_node_count
from edgewise.data.readers.database import table_of
from edgewise.data.readers.files import File
from edgewise.data.readers.roles import Options
from edgewise.data.table import Column, Table


@contextmanager
def _reading(file: File, what: str) -> Iterator[None]:
    from networkx import NetworkXError

    # The parsers let Python's own errors through for much of what is wrong with a file.
    faults = ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (NetworkXError, ParseError, *faults) as error:
        raise ValueError(f"cannot read {file.name!r} as {what}: {error}") from error


def read_graphml(file: File, options: Options) -> Data:
    from networkx import GraphMLReader

    with _reading(file, "GraphML"), file.unpacked() as stream:
        text = stream.read().lstrip()
        text = text.replace(b"<graphml>", f'<graphml xmlns="{GraphMLReader.NS_GRAPHML}">'.encode())
        graphs = list(GraphMLReader(edge_key_type=str, force_multigraph=True)(string=text))
    if len(graphs) != 1:
        raise ValueError(f"{file.name!r} holds {len(graphs)} graphs, and one is needed")
    return from_networkx(graphs[0], file.name, options)


def read_gml(file: File, options: Options) -> Data:
    """Nodes go by their labels where all have different ones, as NetworkX writes them."""
    import networkx

    with file.text(options.encoding) as stream:
        text = stream.read()
    if not re.search(r"^\s*multigraph\s", text, re.M):  # or a repeated edge would be an error
        text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1", text, count=1)
    with _reading(file, "GML"):
        graph = networkx.parse_gml(text, label=None)
    labels = dict(graph.nodes(data="label"))
    if None not in labels.values() and len(set(map(str, labels.values()))) == len(labels):
        for _, attributes in graph.nodes(data=True):
            del attributes["label"]
        graph = networkx.relabel_nodes(graph, {node: str(name) for node, name in labels.items()})
    return from_networkx(graph, file.name, options)


def from_networkx(graph: Any, name: str, options: Options) -> Data:
    def table(per: str, rows: Sequence[dict[str, Any]]) -> Table:
        defaults = graph.graph.get(f"{per}_default", {})
        names = dict.fromkeys([*defaults, *(key for row in rows for key in row)])
        cells = {
            str(key): [_plain(row.get(key, defaults.get(key))) for row in rows]
            for key in names
            if (per, key) != ("edge", "id")
        }
        return table_of(name, len(rows), cells)

    places, listed = {node: place for place, node in enumerate(graph)}, list(graph.edges(data=True))
    edges = table("edge", [attributes for _, _, attributes in listed])
    is_numbered = all(isinstance(node, int) and abs(node) < 2**63 for node in graph)
    return Data(
        name,
        np.array([(places[u], places[v]) for u, v, _ in listed], np.int64).reshape(-1, 2),
        table("node", [attributes for _, attributes in graph.nodes(data=True)]),
        edges,
        node_ids={
            "id": np.array([*graph]) if is_numbered else np.array([*map(str, graph)], object)
        },
        directed=graph.is_directed(),
        weight=options.column("weight", [*edges], name),
    )


def _plain(value: Any) -> Any:
    """Nested attributes say how to draw a graph."""
    return None if isinstance(value, dict) else value


def read_graph6(file: File, options: Options) -> Data:
    import networkx

    pairs, sizes, first = [], [], 0
    for numbered in file.lines():
        try:
            graph = networkx.from_graph6_bytes(numbered[1].strip().encode("ascii"))
        except (ValueError, IndexError, networkx.NetworkXError):
            raise file.error(numbered, "a graph in graph6") from None
        pairs += [(first + u, first + v) for u, v in graph.edges]
        sizes.append(len(graph))
        first += len(graph)
    if not sizes:
        raise ValueError(f"{file.name!r} holds no graphs")
    nodes, edges, graphs = (Table(file.name, rows) for rows in (first, len(pairs), len(sizes)))
    members = np.repeat(np.arange(len(sizes)), sizes)
    return Data(file.name, np.array(pairs, np.int64).reshape(-1, 2), nodes, edges, graphs, members)


def read_matrix_market(file: File, options: Options) -> Data:
    """An edge from row to column. The columns of an oblong matrix are nodes after its rows."""
    import scipy.io
    import scipy.sparse

    with file.text(options.encoding) as stream:
        text = stream.read().strip().encode() + b"\n"
    with _reading(file, "Matrix Market"):
        rows, columns, entries, _, field, symmetry = scipy.io.mminfo(io.BytesIO(text))
        count = rows if rows == columns else rows + columns
        check_node_count(count)
        if entries > len(text) or field == "complex":
            raise ValueError(f"it claims {entries:,} {field} entries")
        matrix = scipy.sparse.coo_array(scipy.io.mmread(io.BytesIO(text)))
    pairs = np.stack([matrix.row, matrix.col + (count - columns)], axis=1)
    weights = {} if field == "pattern" else {"weight": Column(matrix.data.astype(float))}
    return Data(
        file.name,
        pairs,
        Table(file.name, count),
        Table(file.name, len(pairs), weights),
        first_id=1,
        directed=symmetry != "symmetric",
        weight=next(iter(weights), None),
    )
