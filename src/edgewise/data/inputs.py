"""The tensors that a model is given, made stretch by stretch when they are first needed."""

import hashlib
import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from edgewise import _scratch
from edgewise.data.features import Encoding
from edgewise.data.graph_data import Data, Level

MOST_VALUES = 1 << 30  # in the dense features of all edges, or of all nodes of many graphs
_SPARSE_SHARE, _SPARSE_WIDTH, _ROWS_AT_ONCE = 0.4, 100, 1 << 16


class Inputs:
    def __init__(self, data: Data, encoding: Encoding) -> None:
        self.data, self.encoding, self._tables = data, encoding, encoding.tables(data)

    def on(self, data: Data) -> "Inputs":
        """The same nodes with other edges."""
        other = Inputs(data, self.encoding)
        vars(other).update(head=self.head, keys=self.keys)
        return other

    @cached_property
    def head(self) -> Tensor:
        """The first rows of x, which show its width and whether it is sparse."""
        blocks = self._blocks("node", slice(0, min(self.data.nodes.rows, _ROWS_AT_ONCE)))
        rows, width = blocks[0].shape[0], sum(block.shape[1] for block in blocks)
        if self.encoding.is_dense:
            _check_size("node", self.data.nodes.rows, width)
        elif width > _SPARSE_WIDTH:
            filled = sum(b.nnz if scipy.sparse.issparse(b) else np.count_nonzero(b) for b in blocks)
            if filled < _SPARSE_SHARE * rows * width:
                return sparse_tensor(_sparse(blocks))
        return torch.from_numpy(_dense(blocks))

    @cached_property
    def x(self) -> Tensor:
        """[nodes, features], with those of its graph. Sparse only for a task on nodes."""
        return self.features(range(self.data.nodes.rows))

    def features(self, nodes: range, is_dense: bool = False) -> Tensor:
        """These rows of x."""
        if nodes == range(len(self.head)):
            return self.head.to_dense() if is_dense else self.head
        parts = (self._blocks("node", part) for part in _stretches(nodes))
        if self.head.is_sparse_csr and not is_dense:
            return sparse_tensor(scipy.sparse.vstack([*map(_sparse, parts)], "csr"))
        return torch.from_numpy(_scratch.joined(map(_dense, parts), len(nodes)))

    @cached_property
    def edge_x(self) -> Tensor | None:
        """A row for each row of the edge table, as has `weight`."""
        count = self.data.edges.rows
        if not self._tables["edge"].columns:
            return None
        _check_size("edge", count, _dense(self._blocks("edge", slice(0, min(1, count)))).shape[1])
        parts = (_dense(self._blocks("edge", part)) for part in _stretches(range(count)))
        return torch.from_numpy(_scratch.joined(parts, count))

    @cached_property
    def weight(self) -> Tensor | None:
        """A gap counts as 1."""
        table, name = self._tables["edge"], self.encoding.weight
        if name is None:
            return None

        def checked(part: slice) -> np.ndarray:
            if len(bad := np.flatnonzero((values[part] < 0) | (values[part] > 1e30)) + part.start):
                raise ValueError(
                    f"{table.where(bad[0])} has the weight {values[bad[0]]:g}, outside 0 to 1e30"
                )
            return np.nan_to_num(values[part], nan=1).astype(np.float32)

        values = table.numbers(name)
        return torch.from_numpy(
            _scratch.joined(map(checked, _scratch.steps(table.rows)), table.rows)
        )

    @cached_property
    def keys(self) -> np.ndarray:
        """A hash of each node's id, by which it is known again in another file."""

        def hashes(part: slice) -> np.ndarray:
            names = zip(*(ids[part].tolist() for ids in columns), strict=True)
            texts = ("\0".join([str(each).strip() for each in name]).encode() for name in names)
            return np.frombuffer(
                b"".join([hashlib.blake2b(t, digest_size=8).digest() for t in texts]), "<i8"
            )

        columns, count = self.data.ids("node").values(), self.data.nodes.rows
        return _scratch.joined(map(hashes, _stretches(range(count))), count)

    @cached_property
    def _of_graphs(self) -> list[Any]:
        return (
            self.encoding.blocks("graph", self._tables["graph"]) if "graph" in self._tables else []
        )

    def _blocks(self, per: Level, rows: slice) -> list[Any]:
        table = self._tables[per]
        blocks = self.encoding.blocks(
            per, table if rows == slice(0, table.rows) else table.take(rows)
        )
        if per == "node" and self.data.members is not None:
            blocks += [block[self.data.members[rows]] for block in self._of_graphs]
        return blocks or [np.ones((rows.stop - rows.start, 1), np.float32)]


def _stretches(rows: range) -> Iterator[slice]:
    starts = rows[::_ROWS_AT_ONCE] or [rows.start]
    return (slice(start, min(start + _ROWS_AT_ONCE, rows.stop)) for start in starts)


def _check_size(per: str, rows: int, width: int) -> None:
    if rows * width > MOST_VALUES:
        raise ValueError(
            f"{rows:,} {per}s with {width:,} features are over the limit of {MOST_VALUES:,} "
            "values; leave out columns with --ignore"
        )


def _dense(blocks: list[Any]) -> np.ndarray:
    dense = [block.toarray() if scipy.sparse.issparse(block) else block for block in blocks]
    if sum(block.shape[1] for block in dense) > 2 * len(dense):
        return np.hstack(dense, dtype=np.float32)
    # Many narrow columns are quicker laid side by side first, and turned in one pass.
    return np.ascontiguousarray(np.vstack([block.T for block in dense], dtype=np.float32).T)


def _sparse(blocks: list[Any]) -> Any:
    return scipy.sparse.hstack([*map(scipy.sparse.csr_array, blocks)], "csr", np.float32)


def sparse_tensor(matrix: Any) -> Tensor:
    matrix.sum_duplicates()
    starts, columns, values = map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data))
    with warnings.catch_warnings(action="ignore"):  # that sparse tensors are in beta
        return torch.sparse_csr_tensor(
            starts, columns, values, matrix.shape, check_invariants=False
        )
