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
    graphs: int = 1


SHAPES = {
    "small": Shape(2_708, 10_000, 64),
    "sparse": Shape(100_000, 1_400_000, 128),
    "dense": Shape(20_000, 2_000_000, 128),
    "odd": Shape(50_000, 400_000, 44),
    "molecules": Shape(18_000, 38_000, 64, graphs=1_000),
    "large": Shape(500_000, 10_000_000, 128),
    "huge": Shape(1_000_000, 25_000_000, 100),
    "star": Shape(1_000_001, 2_000_000, 32),
}
CORE = ["gcn", "sage", "sage-pool", "gin", "gat", "gatv2"]
OTHERS = ["sgc", "multihop", "chebyshev", "monet", "dot-product", "convolutional"]
WITH_EDGE_MLP = ["attentional", "message-passing", "interaction", "graph-network"]
ON_BATCHES = ["mpnn", "deepsets", "set2set", "virtual-node", "diffpool"]
EDGE_WIDTHS = {"monet": 2, "mpnn": 4, "interaction": 4, "graph-network": 4}
CLUSTERS, BATCH_SIZE = 5, 128
FANOUTS, TARGETS, SAMPLED_BATCHES = [15, 10, 5], 1024, 5


def case_names(device):
    """Each is task/layer/graph. Real data comes from EDGEWISE_DATA.

    layer: one layer, forward and backward, with a gradient for its input.
    step: a training step of three layers with batch norm, ReLU and dropout, Adam included.
    paper: 200 epochs of the GCN paper's recipe.
    epoch: an epoch of four GIN layers of width 64, batching included.
    sample: the blocks for one batch of nodes.
    sampled: an epoch of three SAGE layers of width 128, with sampling and fetching features.
    wl: a Weisfeiler-Lehman class or hash for each graph.
    """

    def layers(names, *shapes):
        return [f"layer/{name}/{shape}" for name in names for shape in shapes]

    if device == "cuda":
        return layers(CORE, "small", "sparse", "dense", "large", "star")
    return [
        *layers(CORE, "small", "sparse", "dense", "odd"),
        *layers(OTHERS, "small", "sparse", "dense"),
        *layers(WITH_EDGE_MLP, "molecules", "odd"),
        *layers(ON_BATCHES, "molecules"),
        *(f"step/{layer}/sparse" for layer in ["gcn", "sage", "gat"]),
        "step/gcn/dense",
        "paper/gcn/cora",
        "paper/gcn/pubmed",
        "epoch/gin/NCI1",
        "wl/classes/graph8c",
        *(
            f"{task}/sage/{graph}"
            for task in ("sample", "sampled")
            for graph in ("huge", "slashdot")
        ),
    ]


def make_arrays(name):
    shape = SHAPES[name]
    if shape.graphs == 1:
        return {"edges": make_edges(name), "members": np.zeros(shape.nodes, np.int64)}
    random = np.random.default_rng(0)
    members = np.sort(random.integers(shape.graphs, size=shape.nodes))
    # Each node is tied to the next in its graph, and some to the third next.
    chain, rings = (np.flatnonzero(members[:-gap] == members[gap:]) for gap in (1, 3))
    rings = random.choice(rings, shape.edges // 2 - len(chain), replace=False)
    pairs = np.concatenate([[chain, chain + 1], [rings, rings + 3]], axis=1)
    return {"edges": np.concatenate([pairs, pairs[::-1]], axis=1), "members": members}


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
