"""How a GPU shares out the edges: as pieces of rows, of bounded length.

A program takes a few pieces of about the same length and steps through them together. A row that
is one piece is written straight to the output. A hub's pieces each fill a slot of a scratch
tensor, and `merges` adds those up in a fixed order, so there are no atomics and runs repeat.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from edgewise._kernels.structure import Edges, group_by_sorting

_SHORTEST_LIMIT = 32
# Pieces grow with the graph, so that scratch space does not.
_MOST_HUBS = 1 << 14


class Pieces(NamedTuple):
    # [5, pieces], longest first: row, first position, length, slot (or -1), if it opens its row
    table: Tensor
    columns: Tensor
    edge_ids: Tensor
    hubs: Tensor  # [3, hubs]: row, first slot, number of slots

    @property
    def num_slots(self) -> int:
        return 2 * self.hubs.shape[1] + 2


def pieces_of(edges: Edges) -> Pieces:
    csr = edges.csr(group_by_sorting)
    table, hubs = edges.target.cached("pieces", lambda: _cut(csr.offsets, edges.num_edges))
    return Pieces(table, csr.columns, csr.edge_ids, hubs)


def _cut(offsets: Tensor, num_edges: int) -> tuple[Tensor, Tensor]:
    """Both tables are padded to a bound, with row -1: their true size would cost a host sync."""
    num_rows = len(offsets) - 1
    if not num_rows:
        return offsets.new_empty(5, 0), offsets.new_empty(3, 0)
    limit = max(_SHORTEST_LIMIT, -(-num_edges // _MOST_HUBS))
    degrees = offsets.diff()
    counts = ((degrees + (limit - 1)) // limit).clamp(min=1)
    is_hub = counts > 1
    first_slots = (counts * is_hub).cumsum(0) - counts

    def spread(repeats: Tensor, bound: int) -> tuple[Tensor, Tensor, Tensor]:
        """Each row `repeats` times: the row, which repeat it is, and whether it is no padding."""
        ends, places = repeats.cumsum(0), torch.arange(bound, device=offsets.device)
        rows = torch.searchsorted(ends, places, right=True).clamp(max=num_rows - 1)
        return rows, places - (ends - repeats)[rows], places < ends[-1]

    rows, nth, is_real = spread(counts, num_rows + num_edges // limit)
    lengths = (degrees[rows] - nth * limit).clamp(0, limit)
    slots = torch.where(is_hub[rows] & is_real, first_slots[rows] + nth, -1)
    starts = offsets[rows] + nth * limit
    table = torch.stack([torch.where(is_real, rows, -1), starts, lengths, slots, nth == 0])
    table = table[:, lengths.int().argsort(descending=True, stable=True)].contiguous()

    rows, _, is_real = spread(is_hub.long(), num_edges // (limit + 1))
    hubs = torch.stack([torch.where(is_real, rows, -1), first_slots[rows], counts[rows] * is_real])
    return table, hubs
