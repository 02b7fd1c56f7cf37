"""Each script's quick mode shows its paper's effect."""

from importlib import import_module
from statistics import mean

import pytest


@pytest.fixture
def quick(tmp_path):
    def run(name):
        return import_module(f"reproductions.{name}").main(["--quick", f"--pictures={tmp_path}"])

    return run


@pytest.mark.usefixtures("data_folder")
class TestOnRealData:
    def test_citation(self, quick):
        results = quick("citation")
        assert len(results) == 5 and min(map(mean, results.values())) > 74

    def test_graph_classes(self, quick):
        results = quick("graph_classes")
        assert len(results) == 3 and min(map(mean, results.values())) > 60

    def test_unseen_nodes(self, quick):
        alone, *with_edges = map(mean, quick("unseen_nodes").values())
        assert min(with_edges) > alone + 3

    def test_qm9(self, quick):
        learnt, by_counts = quick("qm9").values()
        assert (learnt / by_counts).mean() < 0.97

    def test_mnist(self, quick):
        assert min(map(mean, quick("mnist").values())) > 50

    def test_graph8c(self, quick):
        pairs = quick("graph8c")
        assert 0 < pairs["1-WL"] == pairs["gin"] <= pairs["sage"] < pairs["deepsets"]


def test_dictionary_lookup(quick, tmp_path):
    results = quick("dictionary_lookup")
    assert results["GAT", 5] < 99 and results["GATv2", 5] == 100
    assert (tmp_path / "attention.png").exists()


def test_interaction(quick, tmp_path):
    constant, mlp, network = quick("interaction")["n-body", 6]
    assert network < min(constant, mlp) / 2 and (tmp_path / "rollout.gif").exists()


def test_karate(quick, tmp_path):
    with_edges, without = map(mean, quick("karate").values())
    assert with_edges > without + 15 and (tmp_path / "karate.png").exists()
