"""Bronstein, Bruna, Cohen and Veličković 2021, "Geometric Deep Learning": the three flavours.

Each is built from your own modules or functions. One that takes a single argument gets its inputs
joined end to end; one that takes several gets them apart. The receiver's row always comes first.
Without `update`, a layer gives the aggregate itself.
"""

from torch import Tensor, nn

from edgewise import ops
from edgewise.graph import Graph
from edgewise.nn.steps import Module
from edgewise.nn.user_modules import call, call_on_edges
from edgewise.ops.checks import check_reduce


class _Flavour(nn.Module):
    def __init__(self, message: Module | None, update: Module | None) -> None:
        super().__init__()
        self.message, self.update = message, update

    def _sent(self, x: ops.Features) -> Tensor:
        return ops.dense(x) if self.message is None else call(self.message, x)

    def _updated(self, graph: Graph, x: ops.Features, summary: Tensor) -> Tensor:
        if self.update is None:
            return summary.clone()  # a maximum's backward needs it, and the caller may change it
        return call(self.update, ops.targets_of(graph, x), summary)


class Convolutional(_Flavour):
    """update(x_u, ⊕ c_uv message(x_v)).

    Args:
        reduce: "sum", "max" or "min" have c = 1, "mean" has 1/d_u, and "symmetric" has
            1/√(d_u d_v). A `weight` for each edge multiplies c; "symmetric" also counts it in d.
    """

    def __init__(
        self, message: Module | None = None, update: Module | None = None, reduce: str = "sum"
    ) -> None:
        super().__init__(message, update)
        check_reduce(reduce, "symmetric")
        self.reduce = reduce

    def forward(self, graph: Graph, x: ops.Features, weight: Tensor | None = None) -> Tensor:
        if self.reduce == "symmetric":
            summary = ops.propagate(graph, self._sent(x), weight, self_loops=False)
        else:
            summary = ops.aggregate(graph, self._sent(x), weight, self.reduce)
        return self._updated(graph, x, summary)


class Attentional(_Flavour):
    """update(x_u, Σ α_uv message(x_v)), with α = softmax over N(u) of score(x_u, x_v, e_uv).

    `score` gives [edges] or [edges, heads]. Each head weighs its share of the message's columns.

    Args:
        softmax: False takes the scores as they are.
        chunk_size: as in `map_edges`.
    """

    def __init__(
        self,
        score: Module,
        message: Module | None = None,
        update: Module | None = None,
        *,
        softmax: bool = True,
        chunk_size: int | None = None,
    ) -> None:
        super().__init__(message, update)
        self.score, self.softmax, self.chunk_size = score, softmax, chunk_size

    def attention(self, graph: Graph, x: ops.Features, edge_x: Tensor | None = None) -> Tensor:
        """α, as [edges, heads] in the graph's edge order."""
        inputs = ("target", ops.targets_of(graph, x)), ("source", x), ("edge", edge_x)
        scores = call_on_edges(graph, self.score, inputs, chunk_size=self.chunk_size)
        scores = scores[:, None] if scores.ndim == 1 else scores
        return ops.edge_softmax(graph, scores) if self.softmax else scores

    def forward(self, graph: Graph, x: ops.Features, edge_x: Tensor | None = None) -> Tensor:
        weights, sent = self.attention(graph, x, edge_x), self._sent(x)
        heads, width = weights.shape[1], sent.shape[1]
        if width % heads:
            raise ValueError(f"a message of width {width} cannot be split among {heads} scores")
        summary = ops.aggregate(graph, sent.unflatten(1, (heads, width // heads)), weights)
        return self._updated(graph, x, summary.flatten(1, 2))


class MessagePassing(_Flavour):
    """update(x_u, ⊕ message(x_u, x_v, e_uv)). A large graph's messages are made in chunks.

    Args:
        reduce: "sum", "mean", "max" or "min".
        chunk_size: as in `map_edges`.
    """

    message: Module

    def __init__(
        self,
        message: Module,
        update: Module | None = None,
        reduce: str = "sum",
        *,
        chunk_size: int | None = None,
    ) -> None:
        super().__init__(message, update)
        check_reduce(reduce)
        self.reduce, self.chunk_size = reduce, chunk_size

    def forward(self, graph: Graph, x: ops.Features, edge_x: Tensor | None = None) -> Tensor:
        return self._updated(graph, x, self._summary(graph, x, edge_x))

    def _summary(self, graph: Graph, x: ops.Features, edge_x: Tensor | None) -> Tensor:
        inputs = ("target", ops.targets_of(graph, x)), ("source", x), ("edge", edge_x)
        return call_on_edges(graph, self.message, inputs, self.reduce, self.chunk_size)
