import statistics
from dataclasses import replace

import networkx
import pytest
import torch

from edgewise.data import load_dataset
from edgewise.tasks.recipes import RECIPES
from edgewise.tasks.training import train
from tests.helpers import write_gin_text

CPU = torch.device("cpu")


@pytest.mark.parametrize("model", [name for name in RECIPES["node"] if name != "deepsets"])
def test_every_recipe_learns_the_karate_club(model):
    recipe = replace(RECIPES["node"][model], epochs=80)
    assert train(load_dataset("karate"), model, recipe, 0, CPU).scores["test"].accuracy > 0.75


def test_the_best_epoch_is_kept_and_training_stops_after_it():
    data, losses = load_dataset("karate"), []
    labels = data.labels.clone()
    labels[data.split["validation"][:3]] ^= 1  # so that the validation loss turns
    recipe = replace(RECIPES["node"]["gcn"], patience=7)
    outcome = train(
        replace(data, labels=labels), "gcn", recipe, 0, CPU, lambda _, s: losses.append(s.loss)
    )
    assert outcome.scores["validation"].loss == min(losses) == losses[outcome.best_epoch - 1]
    assert len(losses) == outcome.best_epoch + 7


def test_test_labels_change_no_prediction():
    data, recipe = load_dataset("karate"), RECIPES["node"]["gcn"]
    labels = data.labels.clone()
    labels[data.split["test"]] ^= 1
    first, second = (
        train(each, "gcn", recipe, 0, CPU) for each in (data, replace(data, labels=labels))
    )
    assert torch.equal(first.probabilities, second.probabilities)


@pytest.mark.parametrize(("model", "seeds", "least"), [("gcn", 10, 0.81), ("gat", 2, 0.815)])
def test_cora_reaches_the_papers(data_folder, model, seeds, least):
    data = load_dataset(data_folder / "planetoid" / "cora")
    outcomes = [train(data, model, RECIPES["node"][model], seed, CPU) for seed in range(seeds)]
    assert statistics.mean(outcome.scores["test"].accuracy for outcome in outcomes) >= least


@pytest.fixture
def shapes(tmp_path):
    """Paths and wheels. 33 graphs train, so the last batch would be a single one."""
    makers = [networkx.path_graph, networkx.wheel_graph] * 21
    graphs = [make(5 + number % 7) for number, make in enumerate(makers)]
    return load_dataset(write_gin_text(tmp_path / "shapes.txt", graphs, [0, 1] * 21), seed=1)


@pytest.mark.parametrize("model", RECIPES["graph"])
def test_every_recipe_tells_paths_from_wheels(shapes, model):
    outcome = train(shapes, model, replace(RECIPES["graph"][model], epochs=25), 0, CPU)
    assert (outcome.probabilities.argmax(1) == shapes.labels).float().mean() > 0.85


def test_test_graphs_change_no_other_prediction(shapes):
    test, recipe = shapes.split["test"], replace(RECIPES["graph"]["gin"], epochs=3)
    x, labels = shapes.x.clone(), shapes.labels.clone()
    x[torch.isin(shapes.graph.graph_index, test)] += 5
    labels[test] ^= 1
    first, second = (
        train(data, "gin", recipe, 0, CPU).probabilities
        for data in (shapes, replace(shapes, x=x, labels=labels))
    )
    assert (first != second).any(1).nonzero()[:, 0].tolist() == test.tolist()
