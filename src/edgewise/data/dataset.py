"""A graph whose nodes are to be classified."""

from dataclasses import dataclass

from torch import Tensor

from edgewise.graph import Graph

UNLABELLED = -1


@dataclass(frozen=True)
class NodeDataset:
    name: str
    graph: Graph  # undirected: each pair is there in both directions
    x: Tensor  # [nodes, features], dense or sparse
    labels: Tensor  # a place in `classes`, or UNLABELLED
    classes: list[str]
    split: dict[str, Tensor]  # the labelled nodes of "train", "validation" and "test"
    merged_edges: int = 0  # repeated entries that the reader left out
