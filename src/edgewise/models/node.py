"""A model that gives a vector for each node."""

from collections.abc import Callable, Sequence
from functools import partial

from torch import Tensor

from edgewise import ops
from edgewise.graph import Graph
from edgewise.models.stack import Stack
from edgewise.nn import SGC

_MOST_SMOOTHED_VALUES = 1 << 27  # past this, sparse features are not made dense


class NodeModel(Stack):
    """`NodeModel(layer, in_dim, hidden_dim, out_dim, depth=2, dropout=0.0, norm=None, ...)`.

    It is `depth` layers with norm, activation and dropout between them; `Stack` has the options.
    x is dense or sparse. In place of the graph it takes a list of blocks, one for each layer and
    the first layer's first; `edge_x` and `weight` are then the parent's.
    """

    def forward(
        self,
        graph: Graph | Sequence[Graph],
        x: ops.Features,
        edge_x: Tensor | None = None,
        weight: Tensor | None = None,
    ) -> Tensor:
        return self.states(graph, x, edge_x, weight)[0][-1]

    def bound_to(
        self, graph: Graph, x: Tensor, edge_x: Tensor | None = None, weight: Tensor | None = None
    ) -> Callable[[], Tensor]:
        """The model on inputs that will not change. A lone SGC layer propagates now, and once."""
        first = self.layers[0]
        is_sgc = isinstance(first, SGC) and len(self.layers) == 1 and not self.input_dropout
        if is_sgc and not (ops.is_sparse(x) and x.numel() > _MOST_SMOOTHED_VALUES):
            assert isinstance(first, SGC)
            return partial(first.linear, first.smooth(graph, x, weight))
        return partial(self, graph, x, edge_x, weight)
