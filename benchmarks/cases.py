"""What is timed. Every library gets the same graph and does the same work."""

from dataclasses import dataclass
from typing import NamedTuple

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
    "medium": Shape(20_000, 200_000, 64),
    "molecule": Shape(25, 54, 64),
    "huge": Shape(1_000_000, 25_000_000, 100),
    "star": Shape(1_000_001, 2_000_000, 32),
}
REAL_WIDTH = 64  # of the random features on real graphs
CORE = ["gcn", "sage", "sage-pool", "gin", "gat", "gatv2"]
OTHERS = ["chebyshev", "monet", "sgc", "multihop", "dot-product", "convolutional"]
WITH_EDGE_MLP = ["attentional", "message-passing", "interaction", "graph-network"]
ON_BATCHES = ["mpnn", "deepsets", "set2set", "virtual-node", "diffpool"]
EDGE_WIDTHS = {"monet": 2, "mpnn": 4, "interaction": 4, "graph-network": 4}
CLUSTERS, BATCH_SIZE = 5, 128
FANOUTS, TARGETS, SAMPLED_BATCHES = [15, 10, 5], 1024, 5


class Case(NamedTuple):
    """Written task/layer/graph, then any :width, and then /1 for one thread."""

    task: str
    layer: str
    graph: str
    width: int
    is_alone: bool

    @staticmethod
    def parse(name):
        task, layer, graph, *threads = name.split("/")
        graph, _, width = graph.partition(":")
        usual = SHAPES[graph].width if graph in SHAPES else REAL_WIDTH
        return Case(task, layer, graph, int(width or usual), bool(threads))


def case_names(device):
    """docs/performance.md says what each task is. Real data comes from EDGEWISE_DATA."""

    def grid(tasks, layers, *graphs):
        return [f"{t}/{layer}/{g}" for layer in layers for t in tasks.split() for g in graphs]

    if device == "cuda":
        return [
            *grid("layer", ["gcn", "sage", "gat", "gatv2", "monet"], "sparse", "dense"),
            *grid("layer", ["gat"], "small", "star"),
            "layer/mpnn/molecules",
        ]
    return [
        *grid("layer", CORE + OTHERS[:2], "small", "sparse", "dense"),
        *grid("layer", OTHERS[2:], "small"),
        *grid("layer infer", CORE + OTHERS, "medium", "medium/1"),
        *grid("layer infer", WITH_EDGE_MLP + ON_BATCHES, "molecules", "molecules/1"),
        *grid("layer", WITH_EDGE_MLP, "odd"),
        *grid("layer", ["gcn", "sage", "gin", "gat"], "medium:7", "medium:100", "medium:512"),
        *grid("layer infer", ["gcn", "gin", "gat", "mpnn"], "molecule"),
        *grid("layer", ["gcn", "sage", "gat"], "slashdot", "tolokers", "physics", "star"),
        *grid("layer", ["gcn", "gat"], "huge"),
        *grid("fresh", ["sage"], "molecule", "small", "sparse"),
        *grid("step", ["gcn", "sage", "gat"], "sparse"),
        "step/gcn/dense",
        *grid("paper", ["gcn"], "cora", "pubmed"),
        *grid("join batches epoch", ["gin"], "NCI1"),
        "wl/classes/graph8c",
        *grid("sample sampled", ["sage"], "huge", "slashdot"),
    ]


def make_arrays(name):
    shape = SHAPES[name]
    if shape.graphs == 1 and name != "molecule":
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
