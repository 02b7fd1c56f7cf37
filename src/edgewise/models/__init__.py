"""Stacks of layers."""

from edgewise.models.node import LAYERS, NodeModel

__all__ = ["LAYERS", "NodeModel"]
