"""Small tables, and a quick way to fit them."""

import numpy as np
import pandas

import edgewise as ew


def fit(data, *target, **options):
    return ew.fit(data, *target, **{"quiet": True, "effort": "low", **options})


def write(folder, **texts):
    """A CSV file for each keyword, with these bytes or this text. Gives the paths by keyword."""
    for name, text in texts.items():
        (folder / f"{name}.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return {name: folder / f"{name}.csv" for name in texts}


def communities(count=150, seed=0):
    """Frames of nodes and edges. Three teams link mostly among themselves, and `hint` is weak."""
    chance = np.random.default_rng(seed)
    teams = np.arange(count) % 3
    odds = np.where(teams[:, None] == teams, 24, 1) / count
    ids = np.array([f"u{n}" for n in range(count)])
    source, target = np.triu(chance.random((count, count)) < odds, 1).nonzero()
    nodes = {
        "id": ids,
        "hint": (teams + chance.normal(0, 2, count)).round(3),
        "city": chance.choice(["Oslo", "Lima", "Pune"], count),
        "team": np.array(["red", "green", "blue"])[teams],
    }
    return pandas.DataFrame(nodes), pandas.DataFrame({"source": ids[source], "target": ids[target]})
