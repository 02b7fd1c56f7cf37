"""Which columns become features, and the tensors that a model is given."""

import hashlib
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from edgewise.data.encoders import Category, Encoder
from edgewise.data.graph_data import Data, Level, Place
from edgewise.data.kinds import choose_encoder, remark
from edgewise.data.table import Column, Table, no_such_column, quoted
from edgewise.graph import Graph

MOST_VALUES = 1 << 30  # in dense features, of all nodes or of all edges
_DEGREE, _BINS_PER_DOUBLING = "(degree)", 4
_SPARSE_SHARE, _SPARSE_WIDTH = 0.4, 100


@dataclass(frozen=True, eq=False)
class Inputs:
    data: Data
    graph: Graph
    x: Tensor  # [nodes, features], with those of its graph. Sparse only for a task on nodes
    edge_x: Tensor | None
    weight: Tensor | None
    has_features: bool  # otherwise x holds degrees, or ones

    def on(self, data: Data) -> "Inputs":
        """The same nodes with other edges, which have no features."""
        other = Inputs(data, data.graph, self.x, None, None, self.has_features)
        vars(other)["keys"] = self.keys
        return other

    @cached_property
    def keys(self) -> np.ndarray:
        """A hash of each node's id, by which it is known again in another file."""
        names = zip(*(ids.tolist() for ids in self.data.ids("node").values()), strict=True)
        texts = ("\0".join([str(part).strip() for part in name]).encode() for name in names)
        digests = b"".join([hashlib.blake2b(text, digest_size=8).digest() for text in texts])
        return np.frombuffer(digests, "<i8")


@dataclass(frozen=True)
class Encoding:
    encoders: dict[Place, Encoder]
    weight: str | None
    is_dense: bool
    remarks: dict[Place, str] = field(default_factory=dict)  # on all columns; these are not saved

    def saved(self) -> dict[str, Any]:
        columns = [
            {"table": per, "column": name, **each.saved()}
            for (per, name), each in self.encoders.items()
        ]
        return {"columns": columns, "weight": self.weight, "is_dense": self.is_dense}

    @staticmethod
    def loaded(columns: list[dict[str, Any]], weight: str | None, is_dense: bool) -> "Encoding":
        def entry(table: Level, column: str, **fields: Any) -> tuple[Place, Encoder]:
            return (table, column), Encoder.loaded(**fields)

        return Encoding(dict(entry(**column) for column in columns), weight, is_dense)

    def encode(self, data: Data) -> Inputs:
        tables = data.tables
        if ("node", _DEGREE) in self.encoders:
            tables["node"] = _degrees(data)
        blocks: dict[Level, list[Any]] = {"node": [], "edge": [], "graph": []}
        for per, name in self.encoders:
            blocks[per].append(self.encoders[per, name].encode(*self._column(tables, per, name)))
        at_nodes = blocks["node"] + [block[data.members] for block in blocks["graph"]]
        x = _joined("node", at_nodes or [np.ones((data.nodes.rows, 1), np.float32)], self.is_dense)
        edge_x = weight = None
        if blocks["edge"]:
            edge_x = _joined("edge", [block[data.edge_rows] for block in blocks["edge"]], True)
        if self.weight is not None:
            weight = torch.from_numpy(
                _weights(*self._column(tables, "edge", self.weight))[data.edge_rows]
            )
        has_features = any(per != "edge" and name != _DEGREE for per, name in self.encoders)
        return Inputs(data, data.graph, x, edge_x, weight, has_features)

    def novelties(self, data: Data) -> list[str]:
        """The categories here that training had not kept."""
        notes = []
        for (per, name), encoder in self.encoders.items():
            if isinstance(encoder, Category) and name != _DEGREE:
                table, found = self._column(data.tables, per, name)
                if words := encoder.unknown(table.columns[found]):
                    notes.append(
                        f"The column {found!r} has values that were rare or absent in training, "
                        f"which count as gaps: {quoted(words)}"
                    )
        return notes

    def _column(self, tables: Mapping[Level, Table], per: Level, name: str) -> tuple[Table, str]:
        found = tables[per].find(name) if per in tables else None
        if found is None:
            lacking = [
                n for p, n in self.encoders if p == per and not (p in tables and tables[p].find(n))
            ]
            raise ValueError(
                f"the model was trained with {per} columns that this input lacks: "
                f"{quoted(lacking or [name])}"
            )
        return tables[per], found


def locate(
    data: Data, wanted: str, among: Collection[Level] = ("graph", "node", "edge")
) -> list[Place]:
    """Every column of this name."""
    tables = {per: table for per in among if (table := data.tables.get(per))}
    places = [(per, name) for per, table in tables.items() if (name := table.find(wanted))]
    if not places:
        if wanted in data.roles.values():
            raise ValueError(f"the column {wanted!r} holds ids, so it is no feature and no target")
        names = [name for table in tables.values() for name in table if not name.startswith("(")]
        raise no_such_column(wanted, " or ".join({repr(t.name): 0 for t in tables.values()}), names)
    return places


def fit_encoding(
    data: Data,
    graphs: np.ndarray | None,
    left_out: Mapping[Place, str],
    asked: Collection[Place] = (),
    categorical: Collection[Place] = (),
) -> Encoding:
    """Fitted to these graphs, or to the whole of a graph whose nodes are to be predicted.

    Args:
        left_out: columns that are no features, each with the reason.
        asked: in a table of which any column is named here, only those are features.
    """
    rows: dict[Level, np.ndarray | None] = dict.fromkeys(data.tables)
    if graphs is not None:
        assert data.members is not None
        is_chosen = np.isin(data.members, graphs)
        edges = np.flatnonzero(is_chosen[data.pairs[:, 0]])
        rows = {"node": np.flatnonzero(is_chosen), "edge": edges, "graph": graphs}

    def choice(per: Level, name: str) -> Encoder | str:
        is_optional = name in data.optional and per == "graph"
        is_limited = any(other == per for other, _ in asked) and not name.startswith("(")
        if (per, name) not in asked and (is_optional or is_limited):
            return "not named by --features"
        return choose_encoder(
            data.tables[per], name, rows[per], (per, name) in asked, (per, name) in categorical
        )

    places = [(per, name) for per, table in data.tables.items() for name in table]
    choices = {place: left_out.get(place) or choice(*place) for place in places}
    if graphs is not None and all(
        isinstance(c, str) for (per, _), c in choices.items() if per == "node"
    ):
        degrees = _degrees(data).columns[_DEGREE].as_text()
        choices["node", _DEGREE] = Category.fit(degrees, 1)
    encoders = {place: each for place, each in choices.items() if isinstance(each, Encoder)}
    remarks = {place: remark(each) for place, each in choices.items()}
    weight = data.weight if data.weight and ("edge", data.weight) in encoders else None
    if weight is not None and remarks["edge", weight].startswith("number"):
        is_signed = bool((data.edges.numbers(weight) < 0).any())
        remarks["edge", weight] += (
            ", but no weight, as some are negative" if is_signed else ", and the weight"
        )
        weight = None if is_signed else weight
    else:
        weight = None
    return replace(Encoding(encoders, weight, graphs is not None), remarks=remarks)


def _degrees(data: Data) -> Table:
    bins = np.floor(_BINS_PER_DOUBLING * np.log2(data.graph.in_degree().numpy() + 1))
    return replace(data.nodes, columns={**data.nodes.columns, _DEGREE: Column(bins)})


def _weights(table: Table, name: str) -> np.ndarray:
    """A gap counts as 1."""
    values = table.numbers(name)
    if len(bad := np.flatnonzero((values < 0) | (values > 1e30))):
        raise ValueError(
            f"{table.where(bad[0])} has the weight {values[bad[0]]:g}, outside 0 to 1e30"
        )
    return np.nan_to_num(values, nan=1).astype(np.float32)


def _joined(per: str, blocks: list[Any], is_dense: bool) -> Tensor:
    rows, width = blocks[0].shape[0], sum(block.shape[1] for block in blocks)
    if not is_dense and width > _SPARSE_WIDTH:
        filled = sum(b.nnz if scipy.sparse.issparse(b) else np.count_nonzero(b) for b in blocks)
        if filled < _SPARSE_SHARE * rows * width:
            return sparse_tensor(
                scipy.sparse.hstack([*map(scipy.sparse.csr_array, blocks)], "csr", np.float32)
            )
    if rows * width > MOST_VALUES:
        raise ValueError(
            f"{rows:,} {per}s with {width:,} features are over the limit of {MOST_VALUES:,} "
            "values; "
            "leave out columns with --ignore"
        )
    dense = [block.toarray() if scipy.sparse.issparse(block) else block for block in blocks]
    return torch.from_numpy(np.hstack(dense, dtype=np.float32))


def sparse_tensor(matrix: Any) -> Tensor:
    matrix.sum_duplicates()
    starts, columns, values = map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data))
    with warnings.catch_warnings(action="ignore"):  # that sparse tensors are in beta
        return torch.sparse_csr_tensor(
            starts, columns, values, matrix.shape, check_invariants=False
        )
