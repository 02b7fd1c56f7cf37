"""Vinyals, Bengio and Kudlur 2016, "Order Matters: Sequence to sequence for sets"."""

import torch
from torch import Tensor, nn

from edgewise import ops
from edgewise.graph import Graph
from edgewise.ops.checks import check_at_least, check_features


class Set2Set(nn.Module):
    """`steps` times: q = LSTM([q ‖ r]), then r = Σ softmax(x_i · q) x_i over each graph's nodes.

    Shapes: x is [nodes, dim]; the result, the last [q ‖ r], is [graphs, 2 * dim].
    """

    def __init__(self, dim: int, steps: int = 3) -> None:
        super().__init__()
        check_at_least(1, dim=dim, steps=steps)
        self.steps, self.lstm = steps, nn.LSTMCell(2 * dim, dim)

    def forward(self, graph: Graph, x: ops.Features) -> Tensor:
        x = ops.dense(x)
        check_features(graph, "x", x, "node", self.lstm.hidden_size, self.lstm.weight_hh)
        out, state = x.new_zeros(graph.num_graphs, self.lstm.input_size), None
        for _ in range(self.steps):
            query, _ = state = self.lstm(out, state)
            weights = ops.node_softmax(graph, ops.node_dot(graph, x, query))
            out = torch.cat([query, ops.pool(graph, x, weight=weights)], dim=1)
        return out
