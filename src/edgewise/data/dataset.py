"""Nodes or whole graphs that are to be classified."""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from edgewise.graph import Graph

UNLABELLED = -1


@dataclass(frozen=True)
class Dataset:
    name: str
    graph: Graph  # undirected: each pair is there in both directions. Many graphs are one batch
    x: Tensor  # [nodes, features], dense or sparse
    labels: Tensor  # a place in `classes`, or UNLABELLED
    classes: list[str]
    split: dict[str, Tensor]  # the labelled members of "train", "validation" and "test"
    per: Literal["node", "graph"] = "node"  # what has a label
    edge_x: Tensor | None = None
    merged_edges: int = 0  # repeated entries that the reader left out
    first_id: int = 0  # what the files call the first node or graph
