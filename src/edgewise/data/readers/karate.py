"""Zachary's karate club (1977), as NetworkX ships it."""

import numpy as np

from edgewise.data.graph_data import Data
from edgewise.data.table import Column, Table


def read_karate() -> Data:
    """Members have no features, so each gets a column of its own.

    Each club's members are dealt in turn to training, validation, test and test again.
    """
    import networkx

    club = networkx.karate_club_graph()
    names = [name for _, name in club.nodes(data="club")]
    turn = np.array([names[:node].count(name) % 4 for node, name in enumerate(names)])
    parts = {"train": turn == 0, "validation": turn == 1, "test": turn > 1}
    columns = {"member": Column(np.eye(len(names)), kind="ready"), "club": Column.of_text(names)}
    return Data(
        "karate",
        np.array(club.edges),
        Table("karate", len(names), columns),
        Table("karate", len(club.edges)),
        targets=("club",),
        splits=({part: np.flatnonzero(chosen) for part, chosen in parts.items()},),
    )
