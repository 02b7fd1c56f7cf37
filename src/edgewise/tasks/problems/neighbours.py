"""What two nodes' common neighbours say about a link between them."""

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from edgewise._scratch import STEP, stretches
from edgewise.data import Data

FEATURES = 3
_HUB_DEGREE = 1000  # to share a hub says little, and to list all who do would take its square


class Neighbours:
    """Directions and repeated edges are passed over."""

    def __init__(self, data: Data) -> None:
        pairs, count = data.pairs[data.pairs[:, 0] != data.pairs[:, 1]], data.nodes.rows
        self.links = scipy.sparse.csr_array((np.ones(len(pairs), bool), pairs.T), (count, count))
        self.either_way = self.links + self.links.T
        self.either_way.sort_indices()
        self.links = self.links if data.directed else self.either_way
        self.degrees = np.diff(self.either_way.indptr)
        # One complex sum gives both the count of common neighbours and their resource allocation.
        worth = (self.degrees <= _HUB_DEGREE) * (1 + 1j / self.degrees.clip(1))
        self._through = (self.either_way * worth.astype(np.complex64)).tocsr()
        self._through.eliminate_zeros()

    @staticmethod
    def _features(sums: np.ndarray) -> Tensor:
        """None is negative, and all are 0 without a common neighbour."""
        columns = [sums.real > 0, np.log1p(sums.real), np.log1p(10 * sums.imag)]
        return torch.from_numpy(np.stack(columns, axis=1, dtype=np.float32))

    def of_pairs(self, pairs: np.ndarray) -> Tensor:
        order = self.degrees[pairs].argsort(axis=1)
        fewer, more = np.take_along_axis(pairs, order, axis=1).T
        sums = np.zeros(len(pairs), np.complex64)
        for rows in stretches(self.degrees[fewer] + 1, STEP):
            around = self._through[fewer[rows]]
            if around.nnz:
                others = more[rows].repeat(np.diff(around.indptr))
                around.data *= self.either_way[others, around.indices]
                sums[rows] = around.sum(axis=1)
        return self._features(sums)

    def reach(self) -> np.ndarray:
        """For each node, at most how many others it shares a neighbour with."""
        return self._through.real @ self.degrees.astype(float)

    def two_hops(self, rows: slice) -> tuple[np.ndarray, np.ndarray, Tensor]:
        """Every pair with a common neighbour that starts in these rows, counted from the first."""
        sums = (self._through[rows] @ self.either_way).tocoo()
        return sums.row, sums.col, self._features(sums.data)

    def walk(
        self, starts: np.ndarray, steps: np.ndarray, chance: np.random.Generator
    ) -> np.ndarray:
        """Where random walks of these lengths end. No start is isolated."""
        ends, matrix = starts, self.either_way
        for step in range(steps.max(initial=0)):
            turns = chance.integers(self.degrees[ends])
            ends = np.where(step < steps, matrix.indices[matrix.indptr[ends] + turns], ends)
        return ends
