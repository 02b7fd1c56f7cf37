"""Battaglia et al. 2016, "Interaction Networks for Learning about Objects, Relations and
Physics"."""

from torch import Tensor

from edgewise import ops
from edgewise.graph import Graph
from edgewise.nn.flavours import MessagePassing
from edgewise.nn.steps import Module
from edgewise.nn.user_modules import call


class InteractionNetwork(MessagePassing):
    """f_O(o_u, external_u, Σ f_R(o_u, o_v, r_uv)), with modules called as in `MessagePassing`.

    Shapes: x holds the objects and `external` their outside effects, a row per node; edge_x holds
    the relations. Those two are optional. The result has a row per node.

    Args:
        relation, update, abstraction: f_R, f_O and f_A. Only `summary` uses the last.
    """

    update: Module

    def __init__(
        self,
        relation: Module,
        update: Module,
        abstraction: Module | None = None,
        *,
        chunk_size: int | None = None,
    ) -> None:
        super().__init__(relation, update, chunk_size=chunk_size)
        self.abstraction = abstraction

    def forward(
        self,
        graph: Graph,
        x: ops.Features,
        edge_x: Tensor | None = None,
        external: Tensor | None = None,
    ) -> Tensor:
        own = [ops.targets_of(graph, rows) for rows in (x, external) if rows is not None]
        return call(self.update, *own, self._summary(graph, x, edge_x))

    def summary(self, graph: Graph, states: Tensor) -> Tensor:
        """f_A(Σ_u states_u) for each graph, such as its energy, from the result of `forward`."""
        total = ops.pool(graph, states)
        return total if self.abstraction is None else call(self.abstraction, total)
