"""The named recipes."""

import statistics
from dataclasses import replace

import networkx
import numpy as np
import pytest
import torch

import edgewise as ew
from edgewise.data.table import Column
from edgewise.tasks.adam import Adam, Group
from edgewise.tasks.recipes import RECIPES
from tests.helpers import write_gin_text
from tests.tables import fit


def with_column(data, per, name, numbers):
    table = data.tables[per]
    columns = table.columns | {name: Column(numbers, kind=table.columns[name].kind)}
    return replace(data, **{f"{per}s": replace(table, columns=columns)})


def karate_with_flipped(part, count=None):
    data = ew.read("karate")
    clubs = data.nodes.columns["club"].codes.copy()
    clubs[data.splits[0][part][:count]] ^= 1
    return with_column(data, "node", "club", clubs.astype(float))


@pytest.mark.parametrize("model", [name for name in RECIPES["node"] if name != "deepsets"])
def test_every_recipe_learns_the_karate_club(model):
    assert fit(ew.read("karate"), model=model, epochs=80).metrics["test"]["accuracy"] > 0.75


def test_the_best_epoch_is_kept_and_training_stops_after_it(monkeypatch):
    monkeypatch.setitem(RECIPES["node"], "gcn", replace(RECIPES["node"]["gcn"], patience=7))
    predictor = fit(karate_with_flipped("validation", 3), model="gcn")  # so that the loss turns
    losses = [check.loss for check in predictor._outcome.choice.chosen[0].history]
    metrics = predictor.metrics
    assert metrics["validation"]["loss"] == pytest.approx(min(losses))
    assert min(losses) == losses[metrics["best_epoch"] - 1]
    assert len(losses) == metrics["epochs"] == metrics["best_epoch"] + 7


@pytest.mark.parametrize("model", ["gcn", None])
def test_test_labels_change_no_prediction(model):
    first, second = (
        fit(karate_with_flipped("test", count), model=model, epochs=30).predict()
        for count in (0, None)
    )
    assert np.array_equal(first["probability_1"], second["probability_1"])


@pytest.mark.parametrize(("model", "seeds", "least"), [("gcn", 3, 0.81), ("gat", 1, 0.815)])
def test_cora_reaches_the_papers(data_folder, model, seeds, least):
    data = ew.read(data_folder / "planetoid" / "cora")
    scores = [fit(data, model=model, seed=seed).metrics["test"] for seed in range(seeds)]
    assert statistics.mean(score["accuracy"] for score in scores) >= least


@pytest.fixture
def shapes(tmp_path):
    """Paths and wheels."""
    makers = [networkx.path_graph, networkx.wheel_graph] * 21
    graphs = [make(5 + number % 7) for number, make in enumerate(makers)]
    return ew.read(write_gin_text(tmp_path / "shapes.txt", graphs, [0, 1] * 21))


@pytest.mark.parametrize("model", [*RECIPES["graph"], None])
def test_every_recipe_tells_paths_from_wheels(shapes, model):
    predicted = fit(shapes, model=model, epochs=25, seed=1).predict()["prediction"]
    assert (predicted == [0, 1] * 21).mean() > 0.85


def test_test_graphs_change_no_other_prediction(shapes):
    sizes = np.arange(shapes.nodes.rows) % 5.0
    shapes = replace(shapes, nodes=replace(shapes.nodes, columns={"size": Column(sizes)}))
    first = fit(shapes, model="gin", epochs=3)
    test = first.split["test"]
    changed = with_column(shapes, "node", "size", sizes + 5 * np.isin(shapes.members, test))
    second = fit(changed, model="gin", epochs=3)
    differs = first.predict()["probability_1"] != second.predict()["probability_1"]
    assert np.flatnonzero(differs).tolist() == test.tolist()


@pytest.mark.parametrize("kind", [torch.optim.Adam, torch.optim.AdamW])
def test_adam_takes_the_steps_of_torchs_own(kind):
    start = torch.randn(3, 5)
    ours, theirs = ([row.clone().requires_grad_() for row in start] for _ in range(2))
    adam = Adam([Group(ours[:1], 0.3), Group(ours[1:], pace=0.5)], kind is torch.optim.AdamW)
    peer = kind(
        [
            {"params": theirs[:1], "weight_decay": 0.3},
            {"params": theirs[1:], "weight_decay": 0, "lr": 0.05},
        ],
        0.1,
    )
    for used in 3, 1, 2, 3:
        for parameters in ours, theirs:
            sum(p.sin().sum() for p in parameters[:used]).backward()
        adam.step(0.1)
        peer.step()
        peer.zero_grad()
    torch.testing.assert_close(ours, theirs)
