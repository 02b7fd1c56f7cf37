"""`Graph`: the structure that layers run on."""

from edgewise.graph import pytree  # noqa: F401 (it registers Graph)
from edgewise.graph.core import Graph

__all__ = ["Graph"]
