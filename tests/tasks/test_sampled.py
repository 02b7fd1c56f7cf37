"""Training on samples, and exact inference layer by layer."""

import networkx
import numpy as np
import pandas
import pytest

import edgewise as ew
from edgewise.tasks import candidates, sampled_feed, scale
from tests.tables import communities, fit

NODES, EDGES = communities()
WEIGHTED = EDGES.assign(weight=EDGES.index % 3 + 1.0)


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(sampled_feed, "_EDGES_AT_ONCE", 400)


def numbers(predictions):
    return pandas.DataFrame(predictions).select_dtypes(float).to_numpy()


def assert_exact(predictor, data, **options):
    whole, layerwise = (
        numbers(predictor.predict(data, sample=way, **options)) for way in (False, True)
    )
    np.testing.assert_allclose(layerwise, whole, atol=2e-5)
    return whole


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("model", [None, "gcn", "gat", "gin"])
def test_sampled_training_learns_and_is_scored_exactly(model, directed, tmp_path):
    ew.prepare(nodes=NODES, edges=WEIGHTED, directed=directed, out=tmp_path / "store")
    data = ew.read(tmp_path / "store")
    predictor = fit(
        data, "team", model=model, fanouts=[4, 4], batch_size=30, epochs=15, out=tmp_path / "run"
    )
    whole = assert_exact(
        ew.load(tmp_path / "run"), ew.read(nodes=NODES, edges=WEIGHTED, directed=directed)
    )
    np.testing.assert_allclose(
        numbers(pandas.read_csv(tmp_path / "run/predictions.csv")), whole, atol=2e-5
    )
    test = predictor.split["test"]
    accuracy = (predictor.predict()["prediction"][test] == NODES["team"][test]).mean()
    assert predictor.metrics["sampled"] and predictor.metrics["test"]["accuracy"] == accuracy
    assert model or accuracy > 0.85


@pytest.mark.parametrize("number", range(6))
def test_every_network_from_the_whole_graph_can_predict_layer_by_layer(number, monkeypatch):
    def one(task, effort):
        recipes = every(task, "normal")
        return [recipes[0], recipes[number]] if number else recipes[:1]

    every, data = candidates.searched, ew.read(nodes=NODES, edges=WEIGHTED)
    monkeypatch.setattr(candidates, "searched", one)
    predictor = fit(data, "team", epochs=25)
    assert not number or predictor.metrics["model"] != "no edges"
    assert_exact(predictor, data)


def test_sparse_features_and_none_at_all_are_sampled_too():
    words = [" ".join(f"w{(n * k) % 149}" for k in range(1, 6)) for n in range(150)]
    for nodes in NODES.assign(words=words), NODES[["id", "team"]]:
        data = ew.read(nodes=nodes, edges=EDGES)
        for model in None, "sage":
            assert_exact(fit(data, "team", model=model, sample=True, epochs=2), data)


@pytest.mark.parametrize("task", ["links", "embeddings"])
def test_pairs_are_learnt_from_samples(task):
    data = ew.read(edges=EDGES)
    predictor = fit(data, task=task, model="sage", fanouts=[8, 8], batch_size=128, epochs=8)
    assert predictor.metrics["test"]["roc_auc"] > 0.65
    assert_exact(predictor, data, **{"pairs": EDGES[:50]} if task == "links" else {})


def test_a_sampled_search_finds_links_without_features():
    data = ew.read(edges=communities(400)[1])
    assert fit(data, task="links", sample=True, epochs=60).metrics["test"]["roc_auc"] > 0.7


def test_the_links_of_a_batch_are_not_in_its_sample():
    """On a random graph, only a link that showed through could be learnt."""
    data = ew.read(networkx.gnm_random_graph(600, 3000, seed=0))
    predictor = fit(data, task="links", model="sage", fanouts=[-1, -1], epochs=30)
    assert predictor._outcome.choice.chosen[0].history[-1].training_loss > 0.55
    for feed, (examples, *_) in predictor._outcome.task.views:
        (block,) = feed.sampler(True, [-1]).sample(range(600)).blocks
        heard = set(zip(block.source.tolist(), block.target.tolist(), strict=True))
        assert heard and not heard & set(map(tuple, examples.pairs.tolist()))


def test_a_few_training_rows_make_no_batch_of_one():
    split = {"train": range(5), "validation": range(20, 50)}
    metrics = fit(
        ew.read(nodes=NODES, edges=EDGES), "team", fanouts=[3], batch_size=2, split=split, epochs=1
    ).metrics
    assert len(metrics["candidates"]) == 3


@pytest.mark.parametrize(
    ("memory", "said"), [(10**9, "Using the whole graph"), (10**6, "Sampling neighbours")]
)
def test_memory_decides_and_the_run_says_which(monkeypatch, capsys, memory, said):
    monkeypatch.setattr(scale, "memory_available", lambda device: memory)
    data = ew.read(nodes=NODES, edges=EDGES)
    is_sampled = fit(data, "team", model="sage", epochs=1, quiet=False).metrics["sampled"]
    assert said in capsys.readouterr().out and is_sampled == (memory < 10**9)
    assert (
        fit(data, "team", model="sage", epochs=1, sample=not is_sampled).metrics["sampled"]
        != is_sampled
    )


def test_a_layer_that_reaches_further_says_so():
    with pytest.raises(ValueError, match="sgc reaches beyond"):
        fit(ew.read("karate"), model="sgc", sample=True)
