"""Stacks of layers."""

from edgewise.models.graph import GraphModel
from edgewise.models.layers import LAYERS
from edgewise.models.node import NodeModel

__all__ = ["LAYERS", "GraphModel", "NodeModel"]
