"""Layers, one paper to a file. Each is called as `layer(graph, x)` and applies no activation."""

from edgewise.nn.chebyshev import Chebyshev
from edgewise.nn.deep_sets import DeepSets
from edgewise.nn.diffpool import Coarsened, DiffPool
from edgewise.nn.dot_product import DotProductAttention
from edgewise.nn.flavours import Attentional, Convolutional, MessagePassing
from edgewise.nn.gat import GAT
from edgewise.nn.gatv2 import GATv2
from edgewise.nn.gcn import GCN
from edgewise.nn.gin import GIN
from edgewise.nn.graph_network import GraphNetwork, GraphState
from edgewise.nn.interaction import InteractionNetwork
from edgewise.nn.linear import Linear
from edgewise.nn.monet import MoNet
from edgewise.nn.mpnn import MPNN
from edgewise.nn.multi_hop import MultiHop
from edgewise.nn.sage import SAGE
from edgewise.nn.set2set import Set2Set
from edgewise.nn.sgc import SGC
from edgewise.nn.virtual_node import VirtualNode

__all__ = [
    "GAT",
    "GCN",
    "GIN",
    "MPNN",
    "SAGE",
    "SGC",
    "Attentional",
    "Chebyshev",
    "Coarsened",
    "Convolutional",
    "DeepSets",
    "DiffPool",
    "DotProductAttention",
    "GATv2",
    "GraphNetwork",
    "GraphState",
    "InteractionNetwork",
    "Linear",
    "MessagePassing",
    "MoNet",
    "MultiHop",
    "Set2Set",
    "VirtualNode",
]
