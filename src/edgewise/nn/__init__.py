"""Layers, one paper to a file. Each is called as `layer(graph, x)` and applies no activation."""

from edgewise.nn.gat import GAT
from edgewise.nn.gatv2 import GATv2
from edgewise.nn.gcn import GCN
from edgewise.nn.gin import GIN
from edgewise.nn.linear import Linear
from edgewise.nn.sage import SAGE

__all__ = ["GAT", "GCN", "GIN", "SAGE", "GATv2", "Linear"]
