"""Link prediction and embeddings."""

from itertools import permutations

import networkx
import numpy as np
import pandas
import pytest
from sklearn.linear_model import LogisticRegression

import edgewise as ew
from edgewise.tasks.problems import top_links
from edgewise.tasks.problems.neighbours import Neighbours
from tests.tables import communities, fit

NODES, EDGES = communities(90)


@pytest.fixture(scope="module", params=[False, True], ids=["undirected", "directed"])
def predictor(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("links")
    fit(ew.read(edges=EDGES, directed=request.param), task="links", epochs=40, out=folder)
    return ew.load(folder)


def test_held_out_links_are_found(predictor):
    assert predictor.metrics["test"]["roc_auc"] > 0.7


def test_links_that_follow_no_rule_are_not_found():
    """A leak would find them."""
    data = ew.read(networkx.random_regular_graph(6, 600, seed=0))
    scores = fit(data, task="links", epochs=40, shares=[60, 10, 30]).metrics["test"]
    assert scores["roc_auc"] < 0.66  # an end of a hidden link has a lower degree, which gives 0.6


def test_the_top_links_are_the_best_of_all_new_pairs(predictor):
    known = set(EDGES.itertuples(index=False, name=None))
    known |= set() if predictor.trained.directed else {pair[::-1] for pair in known}
    new = pandas.DataFrame(
        [p for p in permutations(NODES["id"], 2) if p not in known], columns=["a", "b"]
    )
    scored = pandas.DataFrame(predictor.predict(edges=EDGES, pairs=new))
    assert scored[["a", "b"]].values.tolist() == new.values.tolist()
    top = pandas.DataFrame(predictor.predict(edges=EDGES, top=3))
    assert not known & set(zip(top["source"], top["target"], strict=True)) and len(top) == 270
    for node, rows in top.groupby("source"):
        best = scored[scored["a"] == node]["prediction"].nlargest(3)
        np.testing.assert_allclose(rows["prediction"], best, atol=1e-5)


def test_a_large_graphs_shortcut_scores_its_links_truly(predictor, monkeypatch):
    monkeypatch.setattr(top_links, "MOST_EXACT", 0)
    monkeypatch.setattr(top_links, "_POOL", 20)
    top = pandas.DataFrame(predictor.predict(edges=EDGES, top=3))
    again = predictor.predict(edges=EDGES, pairs=top[["source", "target"]])
    np.testing.assert_allclose(top["prediction"], again["prediction"], atol=1e-5)
    assert len(top) == 270


def test_an_unknown_id_in_the_pairs_is_named(predictor):
    with pytest.raises(ValueError, match="'nobody'"):
        predictor.predict(edges=EDGES, pairs={"a": ["u1"], "b": ["nobody"]})


def test_common_neighbours_agree_with_networkx():
    graph = networkx.gnm_random_graph(30, 90, seed=0)
    pairs = list(permutations(graph, 2))
    features = Neighbours(ew.read(graph)).of_pairs(np.array(pairs)).expm1()
    counts = [len(networkx.common_neighbors(graph, *pair)) for pair in pairs]
    allocations = [value for *_, value in networkx.resource_allocation_index(graph, pairs)]
    np.testing.assert_allclose(
        features[:, 1:], np.c_[counts, 10 * np.array(allocations)], atol=1e-4
    )


@pytest.mark.parametrize("model", [None, "sage"])
def test_embeddings_hold_communities_that_they_were_never_told(model):
    data = ew.read(nodes=NODES[["id"]], edges=EDGES)
    table = pandas.DataFrame(
        fit(data, task="embeddings", model=model, dimensions=8, epochs=60).predict()
    )
    vectors = table.set_index("id").to_numpy()
    assert vectors.shape == (90, 8)
    assert (
        LogisticRegression()
        .fit(vectors[:30], NODES["team"][:30])
        .score(vectors[30:], NODES["team"][30:])
        > 0.85
    )


def test_users_are_offered_items_only():
    rows = np.random.default_rng(0).integers(20, size=(120, 2))
    edges = {"user": [f"u{n}" for n in rows[:, 0]], "item": [f"i{n}" for n in rows[:, 1]]}
    top = fit(ew.read(edges=edges), task="links", epochs=5).predict(top=3)
    assert {a[0] + b[0] for a, b in zip(top["source"], top["target"], strict=True)} == {"ui", "iu"}
