"""The training labels that some models read, and how they find their nodes in a later input."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from edgewise import _scratch
from edgewise.data.inputs import Inputs
from edgewise.data.links import pair_keys

_WITNESSES = 100_000


class KnownLabels(NamedTuple):
    keys: Tensor  # a hash of each labelled node's id
    truth: Tensor
    witnesses: Tensor  # the keys at both ends of some edges

    @staticmethod
    def of(inputs: Inputs, rows: np.ndarray, truth: Tensor) -> "KnownLabels":
        pairs = inputs.data.pairs[:: 1 + len(inputs.data.pairs) // _WITNESSES]
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        keys, witnesses = (torch.from_numpy(inputs.keys[places]) for places in (rows, pairs))
        return KnownLabels(keys, truth.cpu(), witnesses)

    def found_in(self, inputs: Inputs) -> tuple[Tensor, Tensor] | None:
        """The rows of the labelled nodes that are here, and their truth.

        None for another graph, or for too small a part of this one. Ids alone would not tell,
        since many graphs number their nodes from 0; so most of the old edges must be here too.
        """
        order = inputs.keys.argsort()

        def rows_of(keys: Tensor) -> np.ndarray:
            rows = order[
                np.searchsorted(inputs.keys, keys.numpy(), sorter=order).clip(max=len(order) - 1)
            ]
            return np.where(inputs.keys[rows] == keys.numpy(), rows, -1)

        rows, old, nodes = rows_of(self.keys), rows_of(self.witnesses), len(order)
        old = old[(old >= 0).all(1)]
        wanted, pairs = np.sort(pair_keys(old, nodes)), inputs.data.pairs
        present = (pair_keys(pairs[part], nodes) for part in _scratch.steps(len(pairs)))
        kept = np.isin(
            wanted, np.concatenate([keys[np.isin(keys, wanted)] for keys in present])
        ).sum()
        if kept <= len(self.witnesses) / 2 and len(self.witnesses):
            return None
        return torch.from_numpy(rows[rows >= 0]), self.truth[torch.from_numpy(rows >= 0)]
