"""What every reader gives: a graph or many, with the columns of their nodes, edges and graphs."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from edgewise import _scratch
from edgewise.data.table import Column, Table
from edgewise.graph import Graph
from edgewise.graph.adjacency import Adjacency

_MOST_CLAIMED_NODES, _MOST_BUCKETS = 200_000_000, 256
Level = Literal["node", "edge", "graph"]
Place = tuple[Level, str]  # a column, and the table that it is in
Split = dict[str, np.ndarray]  # the rows of "train", "validation" and "test"
Ids = dict[str, np.ndarray]  # the columns that name a row in the output


@dataclass(frozen=True, repr=False, eq=False)
class Data:
    name: str
    pairs: np.ndarray  # [edges, 2], the source and target of each row of `edges`
    nodes: Table
    edges: Table
    graphs: Table | None = None  # None for a single graph
    members: np.ndarray | None = None  # each node's graph
    node_ids: Ids | None = None  # None where they are numbered from `first_id`
    graph_ids: Ids | None = None
    first_id: int = 0
    directed: bool = False
    merged_edges: int = 0  # rows that repeated another exactly
    weight: str | None = None  # a column of `edges`
    targets: tuple[str, ...] = ()  # the columns that the format sets apart as labels
    splits: tuple[Split, ...] = ()  # published ones, of which the seed picks one
    in_folds: bool = False  # without a published split, the custom is ten folds
    smiles: np.ndarray | None = None  # of molecules: canonical, or None where one did not parse
    optional: frozenset[str] = frozenset()  # columns of `graphs` that are features only on request
    roles: dict[str, str] = field(default_factory=dict)  # the columns taken as "id", "source", ...
    notes: tuple[str, ...] = ()  # what the reader decided or left out
    adjacencies: dict[str, Adjacency] = field(default_factory=dict)  # those built so far

    @property
    def tables(self) -> dict[Level, Table]:
        tables: dict[Level, Table] = {"node": self.nodes, "edge": self.edges}
        return tables if self.graphs is None else tables | {"graph": self.graphs}

    def ids(self, per: Level) -> Ids:
        given = self.node_ids if per == "node" else self.graph_ids
        return given or {"id": np.arange(self.tables[per].rows) + self.first_id}

    def ends(self, pairs: np.ndarray) -> Ids:
        """The ids in pairs of nodes."""
        *_, ids = self.ids("node").values()
        return {"source": ids[pairs[:, 0]], "target": ids[pairs[:, 1]]}

    def as_graphs(self) -> "Data":
        """A single graph as a collection of one."""
        if self.graphs is not None:
            return self
        return replace(self, graphs=Table(self.name, 1), members=np.zeros(self.nodes.rows, int))

    @cached_property
    def edge_rows(self) -> np.ndarray:
        """The row of `edges` behind each edge of `graph`."""
        rows = np.arange(len(self.pairs), dtype=np.int32)
        return (
            rows if self.directed else np.append(rows, rows[self.pairs[:, 0] != self.pairs[:, 1]])
        )

    @cached_property
    def graph(self) -> Graph:
        """An undirected edge is there in both directions. Many graphs are one batch."""
        back = self.pairs[self.edge_rows[len(self.pairs) :], ::-1]
        source, target = np.concatenate([self.pairs, back]).T
        count = None if self.graphs is None else self.graphs.rows
        return Graph(source, target, self.nodes.rows, graph_index=self.members, num_graphs=count)

    @property
    def is_readable(self) -> np.ndarray:
        """For each graph. Only a molecule can fail."""
        assert self.graphs is not None
        if self.smiles is None:
            return np.ones(self.graphs.rows, bool)
        return np.array([smiles is not None for smiles in self.smiles], bool)

    def without(self, words: Collection[str]) -> "Data":
        """With gaps in place of these words in every column."""
        tables: dict[str, Any] = {
            f"{per}s": replace(
                table, columns={n: c.without(words) for n, c in table.columns.items()}
            )
            for per, table in self.tables.items()
        }
        return replace(self, **tables)

    def with_edges(self, rows: np.ndarray) -> "Data":
        return replace(
            self, pairs=_scratch.take(self.pairs, rows), edges=self.edges.take(rows), adjacencies={}
        )

    def adjacency(self, both_ways: bool) -> Adjacency:
        """Its edge ids are rows of `edges`. If directed edges go `both_ways`, the reverse of row r
        has the id r + len(pairs).
        """
        reverse = ("apart" if both_ways else None) if self.directed else "same"
        if (name := reverse or "forward") not in self.adjacencies:
            with_ids = bool(self.edges.columns) or reverse == "apart"
            self.adjacencies[name] = Adjacency.of_pairs(
                self.pairs, self.nodes.rows, reverse, with_ids
            )
        return self.adjacencies[name]

    def with_distinct_edges(self, directed: bool) -> "Data":
        """Rows that agree in their ends and in every column become one edge."""
        is_kept, merged = _scratch.empty((len(self.pairs),), bool), 0
        for rows in _buckets(self.pairs):
            source, target = self.pairs[rows].T
            is_turned = np.zeros(len(source), bool) if directed else source > target
            keys = np.where(is_turned, target, source).astype(np.int64) * self.nodes.rows
            keys += np.where(is_turned, source, target)
            codes = row_codes(keys, *(column.take(rows) for column in self.edges.columns.values()))
            is_seen = np.zeros((len(codes), 2), bool)
            is_seen[codes, is_turned.view(np.int8)] = True
            merged += len(codes) - int(np.count_nonzero(is_seen))
            first = np.full(len(codes), len(codes))
            np.minimum.at(first, codes, np.arange(len(codes)))
            is_kept[rows] = first[codes] == np.arange(len(codes))
        kept = self if is_kept.all() else self.with_edges(_scratch.places_of(is_kept))
        pairs = kept.pairs.astype(np.int32, copy=False)
        return replace(kept, pairs=pairs, directed=directed, merged_edges=merged, adjacencies={})

    @cached_property
    def _loops(self) -> int:
        parts = (self.pairs[part].T for part in _scratch.steps(len(self.pairs)))
        return sum(int(np.count_nonzero(source == target)) for source, target in parts)

    def summary(self) -> dict[str, Any]:
        """An undirected edge counts once, and loops count apart from edges."""
        is_linked = np.zeros(self.nodes.rows, bool)
        for pairs in (self.pairs[part] for part in _scratch.steps(len(self.pairs))):
            is_linked[pairs[pairs[:, 0] != pairs[:, 1]] if self._loops else pairs] = True
        return {
            "name": self.name,
            "graphs": 1 if self.graphs is None else int(self.is_readable.sum()),
            "nodes": self.nodes.rows,
            "edges": len(self.pairs) - self._loops,
            "self_loops": self._loops,
            "merged_edges": self.merged_edges,
            "isolated_nodes": int((~is_linked).sum()),
            "directed": self.directed,
        }

    def __str__(self) -> str:
        graphs = "" if self.graphs is None else f"{self.is_readable.sum():,} graphs, "
        text = f"{self.name}: {graphs}{self.nodes.rows:,} nodes, {len(self.pairs) - self._loops:,} "
        text += "directed edges" if self.directed else "edges"
        text += f" and {self._loops:,} loops" if self._loops else ""
        return text + (
            f" ({self.merged_edges:,} repeated rows merged)" if self.merged_edges else ""
        )

    def __repr__(self) -> str:
        return f"<Data {self}>"


def _buckets(pairs: np.ndarray) -> Iterator[np.ndarray]:
    """The rows in groups that fit in memory, with all rows of a pair in one group."""
    count = min(1 + len(pairs) // _scratch.STEP, _MOST_BUCKETS)

    def bucket(part: slice) -> np.ndarray:
        source, target = pairs[part].T.astype(np.uint32)
        mixed = (source * target + (source ^ target) + source + target) * np.uint32(0x9E3779B1)
        return ((mixed >> 16) % count).astype(np.uint8)

    buckets = _scratch.joined(map(bucket, _scratch.steps(len(pairs))), len(pairs))
    for number in range(count):
        yield np.concatenate(
            [np.flatnonzero(buckets[p] == number) + p.start for p in _scratch.steps(len(pairs))]
        )


def row_codes(keys: np.ndarray, *columns: Column) -> np.ndarray:
    """Integers from 0 that are equal where the key and every column are."""
    codes = np.unique(keys, return_inverse=True)[1]
    for column in columns:
        values = column.codes if column.numbers is None else column.numbers
        for part in values.T if column.is_matrix else [values]:
            if codes.max(initial=-1) + 1 == len(codes):
                return codes
            distinct, places = np.unique(part, return_inverse=True)
            codes = np.unique(codes * len(distinct) + places, return_inverse=True)[1]
    return codes


def check_node_count(count: int) -> None:
    """For formats in which a few bytes can claim any number."""
    if not 0 <= count <= _MOST_CLAIMED_NODES:
        raise ValueError(f"it has {count:,} nodes, and the limit is {_MOST_CLAIMED_NODES:,}")
