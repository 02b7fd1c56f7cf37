"""A graph's incoming edges in a few flat arrays, which may be mapped from disk."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edgewise import _scratch
from edgewise._kernels.cpu import sampling
from edgewise._kernels.cpu.rows import csr_of
from edgewise.graph.core import Graph

_EDGES_AT_ONCE = 1 << 26  # that are sorted in memory


class Adjacency(NamedTuple):
    """Node u receives at the positions `offsets[u]` to `offsets[u + 1]`. None is checked."""

    offsets: np.ndarray  # int64
    columns: np.ndarray  # int32: the sender at each position
    edge_ids: np.ndarray | None
    lacks_loop: np.ndarray

    @property
    def num_nodes(self) -> int:
        return len(self.lacks_loop)

    @staticmethod
    def of_graph(graph: Graph) -> "Adjacency":
        graph._refuse_block("sampling")
        graph = graph.to("cpu")
        # NumPy's copies lie in huge pages, where scattered reads are quicker.
        offsets, columns, edge_ids = (part.numpy().copy() for part in csr_of(graph._edges))
        return Adjacency(offsets, columns, edge_ids, graph._lacks_loop().numpy())

    @staticmethod
    def of_pairs(pairs: np.ndarray, nodes: int, reverse: str | None, with_ids: bool) -> "Adjacency":
        """From [edges, 2] valid indices, in bounded memory.

        Args:
            reverse: "same" adds each edge but a loop in reverse, under its own id. "apart" adds
                every edge in reverse, under ids that follow the others.
        """

        def parts() -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
            for is_reverse in range(1 + bool(reverse)):
                for part in _scratch.steps(len(pairs)):
                    ends = np.array(
                        pairs[part].T[::-1] if is_reverse else pairs[part].T, np.int32, order="C"
                    )
                    if is_reverse and reverse == "same":
                        ends[1, ends[0] == ends[1]] = nodes  # a row that is never filed
                    yield (
                        ends[0],
                        ends[1],
                        part.start + len(pairs) * (is_reverse and reverse == "apart"),
                    )

        degrees, lacks_loop = np.zeros(nodes + 1, np.int64), np.ones(nodes, bool)
        for source, target, _ in parts():
            np.add.at(degrees, target, 1)
            lacks_loop[source[source == target]] = False
        offsets = np.append(0, degrees[:nodes].cumsum())
        columns = _scratch.empty((offsets[-1],), np.int32)
        id_type = np.int32 if 2 * len(pairs) < 2**31 else np.int64
        edge_ids = _scratch.empty(columns.shape, id_type) if with_ids else None
        # Scattering straight into a file would dirty each of its pages again and again.
        for rows in _scratch.stretches(degrees[:nodes], _EDGES_AT_ONCE):
            span = slice(offsets[rows.start], offsets[rows.stop])
            cursors, senders = (
                offsets[rows] - span.start,
                np.empty(span.stop - span.start, np.int32),
            )
            ids = np.empty(len(senders), id_type) if with_ids else None
            for source, target, first_id in parts():
                sampling.file_edges(
                    source, target, first_id, range(rows.start, rows.stop), cursors, senders, ids
                )
            columns[span] = senders
            if edge_ids is not None:
                edge_ids[span] = ids
        return Adjacency(offsets, columns, edge_ids, lacks_loop)

    def weighted_degree(self, weight: np.ndarray) -> np.ndarray:
        if self.edge_ids is None:
            raise ValueError(
                "weights need the edges' ids, which a store keeps only if they have columns"
            )
        totals = np.zeros(self.num_nodes, np.promote_types(weight.dtype, np.float32))
        degrees = np.diff(self.offsets)
        for rows in _scratch.stretches(degrees, _scratch.STEP):
            ids = self.edge_ids[self.offsets[rows.start] : self.offsets[rows.stop]]
            owners = np.arange(rows.stop - rows.start).repeat(degrees[rows])
            totals[rows] = np.bincount(owners, weight[ids], rows.stop - rows.start)
        return totals
