import statistics
from dataclasses import replace

import pytest
import torch

from edgewise.data import load_dataset
from edgewise.tasks.recipes import RECIPES
from edgewise.tasks.training import train_nodes

CPU = torch.device("cpu")


@pytest.mark.parametrize("model", RECIPES)
def test_every_recipe_learns_the_karate_club(model):
    recipe = replace(RECIPES[model], epochs=80)
    assert train_nodes(load_dataset("karate"), model, recipe, 0, CPU).scores["test"].accuracy > 0.75


def test_the_best_epoch_is_kept_and_training_stops_after_it():
    data, losses = load_dataset("karate"), []
    labels = data.labels.clone()
    labels[data.split["validation"][:3]] ^= 1  # so that the validation loss turns
    recipe = replace(RECIPES["gcn"], patience=7)
    outcome = train_nodes(
        replace(data, labels=labels), "gcn", recipe, 0, CPU, lambda _, s: losses.append(s.loss)
    )
    assert outcome.scores["validation"].loss == min(losses) == losses[outcome.best_epoch - 1]
    assert len(losses) == outcome.best_epoch + 7


def test_test_labels_change_no_prediction():
    data, recipe = load_dataset("karate"), RECIPES["gcn"]
    labels = data.labels.clone()
    labels[data.split["test"]] ^= 1
    first, second = (
        train_nodes(each, "gcn", recipe, 0, CPU) for each in (data, replace(data, labels=labels))
    )
    assert torch.equal(first.probabilities, second.probabilities)


@pytest.mark.parametrize(("model", "seeds", "least"), [("gcn", 10, 0.81), ("gat", 2, 0.815)])
def test_cora_reaches_the_papers(data_folder, model, seeds, least):
    data = load_dataset(data_folder / "planetoid" / "cora")
    outcomes = [train_nodes(data, model, RECIPES[model], seed, CPU) for seed in range(seeds)]
    assert statistics.mean(outcome.scores["test"].accuracy for outcome in outcomes) >= least
