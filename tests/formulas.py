"""The operations as dense matrices, sharing no code with the package."""

import torch
from torch.nn.functional import leaky_relu


def incidence(index, size, like):
    """[size, edges], with a 1 where an edge has this end."""
    return (torch.arange(size, device=index.device)[:, None] == index).to(like.dtype)


def adjacency(graph, like, weight=None, self_loops=False):
    """Entry [u, v] is what u takes from v."""
    into, out_of = (incidence(end, graph.num_nodes, like) for end in (graph.target, graph.source))
    matrix = (into if weight is None else into * weight) @ out_of.T
    if self_loops:
        matrix = matrix + torch.diag((into @ out_of.T).diagonal() == 0)
    return matrix


def reduce_groups(index, size, messages, how):
    rows = [0 * messages.sum(0)[None][:0]]
    for row in range(size):
        group = messages[index == row]
        method = {"sum": "sum", "mean": "mean", "max": "amax", "min": "amin"}[how]
        rows.append(getattr(group, method if len(group) else "sum")(0, keepdim=True))
    return torch.cat(rows)


def aggregate(graph, x, weight=None, how="sum"):
    messages = x[graph.source]
    if weight is not None:
        messages = messages * weight.reshape(*weight.shape, *[1] * (x.ndim - weight.ndim))
    return reduce_groups(graph.target, graph.num_nodes, messages, how)


def edge_softmax(graph, scores):
    same_target = (graph.target[:, None] == graph.target).to(scores.dtype)
    return scores.exp() / torch.tensordot(same_target, scores.exp(), 1)


def propagate(graph, x, weight=None, self_loops=True):
    matrix = adjacency(graph, x, weight, self_loops)
    degree = matrix.sum(1)
    scale = (degree + (degree == 0)) ** -0.5 * (degree != 0)
    return scale[:, None] * matrix * scale @ x


def attend(graph, scores, values, self_loops=True):
    """Scores are [receiver, sender, head]."""
    powers = adjacency(graph, values, None, self_loops)[:, :, None] * scores.exp()
    mass = powers.sum(1, keepdim=True)
    return torch.einsum("uvh,vhd->uhd", powers / (mass + (mass == 0)), values)


def gat(graph, values, at_source, at_target, self_loops=True):
    return attend(graph, leaky_relu(at_target[:, None] + at_source, 0.2), values, self_loops)


def gatv2(graph, at_source, at_target, vector, self_loops=True):
    scores = (leaky_relu(at_target[:, None] + at_source, 0.2) * vector).sum(-1)
    return attend(graph, scores, at_source, self_loops)
