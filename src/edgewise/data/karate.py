"""Zachary's karate club (1977), as NetworkX ships it."""

import torch

from edgewise.data.dataset import Dataset
from edgewise.graph import Graph


def load_karate() -> Dataset:
    """Members have no features, so each gets a column of its own.

    Each club's members are dealt in turn to training, validation, test and test again.
    """
    import networkx

    club = networkx.karate_club_graph()
    names = [name for _, name in club.nodes(data="club")]
    classes = sorted(set(names))
    labels = torch.tensor([classes.index(name) for name in names])
    turn = torch.tensor([names[:node].count(name) % 4 for node, name in enumerate(names)])
    parts = {"train": turn == 0, "validation": turn == 1, "test": turn > 1}
    split = {part: chosen.nonzero()[:, 0] for part, chosen in parts.items()}
    graph = Graph.from_networkx(club)
    return Dataset("karate", graph, torch.eye(len(names)), labels, classes, split)
