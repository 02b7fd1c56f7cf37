"""Vinyals, Bengio and Kudlur 2016, "Order Matters: Sequence to sequence for sets"."""

import torch
from torch import Tensor, nn

from edgewise import ops
from edgewise.graph import Graph
from edgewise.nn.steps import is_plain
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
        # The first step is the same for all graphs.
        zeros = x.new_zeros(1, self.lstm.hidden_size)
        first = self._advanced(zeros.repeat(1, 2), (zeros, zeros))
        state = tuple(part.expand(graph.num_graphs, -1) for part in first)
        for step in range(self.steps):
            query = state[0]
            weights = ops.node_softmax(graph, ops.node_dot(graph, x, query))
            out = torch.cat([query, ops.pool(graph, x, weight=weights)], dim=1)
            state = self._advanced(out, state) if step + 1 < self.steps else state
        return out

    def _advanced(self, x: Tensor, state: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        """`self.lstm(x, state)`, which is slower and cannot run under `torch.vmap`."""
        lstm = self.lstm
        if not is_plain(lstm, nn.LSTMCell):
            return lstm(x, state)
        gates = ops.linear(
            x, lstm.weight_ih, ops.linear(state[0], lstm.weight_hh, lstm.bias_ih + lstm.bias_hh)
        )
        write, keep, new, read = gates.unflatten(1, (4, -1)).transpose(0, 1).contiguous().unbind()
        cell = keep.sigmoid() * state[1] + write.sigmoid() * new.tanh()
        return read.sigmoid() * cell.tanh(), cell
