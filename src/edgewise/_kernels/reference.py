"""What each primitive means, in plain torch. Autograd differentiates these as they stand."""

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from edgewise._kernels.draws import draw, threshold_and_gain
from edgewise._kernels.structure import Edges, Side, per_row


def gather(edges: Edges, x: Tensor) -> Tensor:
    """The row of each edge's target."""
    return x.index_select(0, edges.target.index)


def weighted_sum(
    edges: Edges,
    x: Tensor,
    weight: Tensor | None = None,
    source_scale: Tensor | None = None,
    target_scale: Tensor | None = None,
    loop_weight: Tensor | None = None,
    plus: Tensor | None = None,
) -> Tensor:
    """diag(target_scale) (A + diag(loop_weight)) diag(source_scale) x + plus.

    A holds `weight`, which is [edges, heads]. `loop_weight` covers the rows that are on both
    sides. `plus` has a row for each target, or one for all. Without `weight`, x need have no
    dimension for heads, except on Triton.
    """
    if source_scale is not None:
        x = x * per_row(source_scale, x)
    out = edges.target.total(_messages(edges, x, weight))
    if loop_weight is not None:
        shared, loop = loop_weight.shape[0], per_row(loop_weight, x)
        out = torch.cat([out[:shared] + torch.where(loop != 0, x[:shared], 0) * loop, out[shared:]])
    if target_scale is not None:
        out = out * per_row(target_scale, x)
    return out if plus is None else out + plus


def edge_dot(edges: Edges, at_source: Tensor, at_target: Tensor) -> Tensor:
    return (_messages(edges, at_source) * gather(edges, at_target)).sum(-1)


def mixture(edges: Edges, x: Tensor, weight: Tensor, matrices: Tensor) -> Tensor:
    return weighted_sum(edges, x[:, None], weight).flatten(1) @ matrices.flatten(0, 1)


def extreme(edges: Edges, x: Tensor, weight: Tensor | None, largest: bool) -> tuple[Tensor]:
    best = _extreme(edges.target, _messages(edges, x, weight), largest)
    return (torch.where(edges.target.counts()[:, None, None] > 0, best, 0),)


def softmax(edges: Edges, scores: Tensor) -> Tensor:
    peak = _extreme(edges.target, scores.detach(), largest=True)
    powers = (scores - gather(edges, torch.where(peak == -torch.inf, 0, peak))).exp()
    mass = edges.target.total(powers)
    return powers / gather(edges, torch.where(mass == 0, 1, mass))


def attend(
    edges: Edges,
    values: Tensor,
    queries: Tensor,
    keys: Tensor | None,
    vector: Tensor | None,
    loops: Tensor | None,
    salts: Tensor | None,
    slope: float,
    rate: float,
) -> tuple[Tensor]:
    """Σ dropout(softmax(score)) value, over each node's edges and, where `loops` says, itself.

    With `keys` (GAT) the score is LeakyReLU(query + key), both [nodes, heads].
    With `vector` (GATv2) it is vector · LeakyReLU(query + value).
    """
    assert edges.source is not None
    source, target = edges.source.index, edges.target.index
    ids = torch.arange(edges.num_edges, device=values.device)
    if loops is not None:
        # A loop for all, and then a mask, as picking some would make a GPU wait.
        nodes = torch.arange(loops.shape[0], dtype=source.dtype, device=source.device)
        is_present = torch.cat([loops.new_ones(edges.num_edges), loops])[:, None]
        source, target = torch.cat([source, nodes]), torch.cat([target, nodes])
        ids = torch.cat([ids, edges.num_edges + nodes])
    edges = Edges(Side(source, edges.source.size), Side(target, edges.target.size))

    mixed = leaky_relu(
        gather(edges, queries) + _messages(edges, values if keys is None else keys), slope
    )
    scores = mixed if vector is None else (mixed * vector).sum(-1)
    weight = softmax(edges, scores if loops is None else scores.where(is_present, -torch.inf))
    if salts is not None:
        threshold, gain = threshold_and_gain(rate)
        weight = weight * (draw(ids.int()[:, None], salts[0], salts[1]) >= threshold) * gain
    return (weighted_sum(edges, values, weight),)


def _messages(edges: Edges, x: Tensor, weight: Tensor | None = None) -> Tensor:
    sent = x if edges.source is None else x.index_select(0, edges.source.index)
    return sent if weight is None else sent * weight[:, :, None]


def _extreme(side: Side, messages: Tensor, largest: bool) -> Tensor:
    # Torch gives the starting value a share of the gradient if it ties. NaN ties with nothing.
    start = messages.new_full((side.size, *messages.shape[1:]), torch.nan)
    how = "amax" if largest else "amin"
    return start.scatter_reduce(0, side.spread_over(messages), messages, how, include_self=False)
