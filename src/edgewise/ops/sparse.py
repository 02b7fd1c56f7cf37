"""Sparse node features, seen as edges from feature columns to nodes."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from edgewise._kernels.structure import Edges, Side
from edgewise.graph.indices import checked_count, checked_indices


class SparseFeatures(NamedTuple):
    """Unlike a torch sparse tensor, this keeps its sorted structure when its values change."""

    edges: Edges
    values: Tensor

    @property
    def shape(self) -> tuple[int, int]:
        assert self.edges.source is not None
        return self.edges.target.size, self.edges.source.size

    def to_dense(self) -> Tensor:
        assert self.edges.source is not None
        places = self.edges.target.index, self.edges.source.index
        return self.values.new_zeros(self.shape).index_put(places, self.values, accumulate=True)


Features = Tensor | SparseFeatures

_STRUCTURES = WeakIdKeyDictionary()


def is_sparse(x: Features) -> bool:
    return x.layout is not torch.strided if isinstance(x, Tensor) else isinstance(x, SparseFeatures)


def as_sparse(x: Features) -> SparseFeatures:
    """The structure is checked and sorted once for each tensor. Values are read every time."""
    if isinstance(x, SparseFeatures):
        return x
    if x.layout not in (torch.sparse_csr, torch.sparse_coo) or x.ndim != 2 or x.dense_dim():
        raise ValueError(
            f"sparse features must be a CSR or COO matrix, not {x.layout} of shape {tuple(x.shape)}"
        )
    if x.layout == torch.sparse_coo and not x.is_coalesced():
        return as_sparse(x.coalesce())
    values = x.values()
    # Tensors made in inference mode do not count their changes, but cannot change outside it.
    stamp = values.data_ptr(), values.shape, None if x.is_inference() else x._version
    known = _STRUCTURES.get(x)
    if known is None or known[0] != stamp:
        with torch.inference_mode(False):
            known = _STRUCTURES[x] = stamp, _checked_structure(x, len(values))
    return SparseFeatures(known[1], values)


def _checked_structure(x: Tensor, count: int) -> Edges:
    """Torch does not check the indices of a sparse tensor."""
    num_rows, num_columns = (checked_count("a sparse tensor's size", size) for size in x.shape)
    if x.layout == torch.sparse_coo:
        rows, columns = x.indices()
    else:
        starts, columns = x.crow_indices(), x.col_indices()
        lengths = starts.diff()
        if len(lengths) != num_rows or starts[0] != 0 or starts[-1] != count or (lengths < 0).any():
            raise ValueError(f"crow_indices must rise from 0 to {count} in {num_rows} steps")
        rows = torch.repeat_interleave(lengths, output_size=count)
    if len(columns) != count:
        raise ValueError(f"a sparse tensor has {count} values but {len(columns)} column indices")
    return Edges(
        Side.shared(checked_indices("column index", columns, num_columns, "columns"), num_columns),
        Side.shared(checked_indices("row index", rows, num_rows, "rows"), num_rows),
    )
