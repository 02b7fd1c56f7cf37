"""What is timed. Every library gets the same graph and does the same work."""

from dataclasses import dataclass

import numpy as np

HEADS = 4
CLASSES = 40


@dataclass(frozen=True)
class Shape:
    nodes: int
    edges: int
    width: int


SHAPES = {
    "small": Shape(2_708, 10_000, 64),
    "sparse": Shape(100_000, 1_400_000, 128),
    "dense": Shape(20_000, 2_000_000, 128),
    "odd": Shape(50_000, 400_000, 44),
    "large": Shape(500_000, 10_000_000, 128),
    "star": Shape(1_000_001, 2_000_000, 32),
}
LAYERS = ["gcn", "sage", "sage-pool", "gin", "gat", "gatv2"]


def case_names(device):
    """Each is task/layer/graph.

    layer: one layer, forward and backward, with a gradient for its input.
    step: a training step of three layers with batch norm, ReLU and dropout, Adam included.
    paper: 200 epochs of the GCN paper's recipe on real data, from EDGEWISE_DATA.
    """
    if device == "cuda":
        shapes = ["small", "sparse", "dense", "large", "star"]
        return [f"layer/{layer}/{shape}" for layer in LAYERS for shape in shapes]
    shapes = ["small", "sparse", "dense", "odd"]
    return [
        *(f"layer/{layer}/{shape}" for layer in LAYERS for shape in shapes),
        *(f"step/{layer}/sparse" for layer in ["gcn", "sage", "gat"]),
        "step/gcn/dense",
        "paper/gcn/cora",
        "paper/gcn/pubmed",
    ]


def make_edges(name):
    """Distinct directed edges without loops, with skewed degrees, in shuffled order and ids."""
    shape, random = SHAPES[name], np.random.default_rng(0)
    if name == "star":
        leaves = np.arange(1, shape.nodes)
        return np.concatenate([[leaves, 0 * leaves], [0 * leaves, leaves]], axis=1)
    ends = (shape.nodes * random.random((2, int(1.2 * shape.edges))) ** 2).astype(np.int64)
    source, target = random.permutation(shape.nodes)[ends]
    pairs = np.unique((source * shape.nodes + target)[source != target])
    return np.stack(np.divmod(random.permutation(pairs)[: shape.edges], shape.nodes))
