"""`Graph`: the structure that layers run on."""

from edgewise.graph.core import Graph

__all__ = ["Graph"]
