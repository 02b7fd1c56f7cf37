import networkx
import pytest
import scipy.sparse
import torch

import edgewise as ew
from tests.helpers import GRAPHS, assert_close, column, graph_of


@pytest.fixture(params=["scipy", "networkx", "pyg"])
def round_trip(request):
    if request.param == "pyg":
        pytest.importorskip("torch_geometric")
    read = getattr(ew.Graph, f"from_{request.param}")
    return lambda graph: read(getattr(graph, f"to_{request.param}")())


def test_direction_survives(round_trip):
    assert_close(ew.aggregate(round_trip(graph_of("0>1", 2)), column(1, 10)), column(0, 1))


@pytest.mark.parametrize("name", GRAPHS)
def test_loops_repeats_and_lone_nodes_survive(round_trip, name):
    graph = GRAPHS[name]()
    identity = torch.eye(graph.num_nodes)
    assert torch.equal(ew.aggregate(round_trip(graph), identity), ew.aggregate(graph, identity))


def test_a_matrix_entry_is_an_edge_from_row_to_column():
    matrix = scipy.sparse.csc_array([[0, 2.0], [5, 0]])
    graph, weight = ew.Graph.from_scipy(matrix), torch.tensor(matrix.tocoo().data).float()
    assert_close(ew.aggregate(graph, column(1, 10), weight), column(50, 2))
    assert (graph.to_scipy(weight) != matrix).nnz == 0
    with pytest.raises(ValueError, match="must be square"):
        ew.Graph.from_scipy(scipy.sparse.eye_array(2, 3))


def test_an_undirected_networkx_graph_sends_both_ways():
    original = networkx.Graph([("b", "a", {"weight": 3.0}), ("a", "a", {"weight": 5.0})])
    graph = ew.Graph.from_networkx(original)
    weight = torch.tensor([w for *_, w in original.edges(data="weight")])[graph.parent_edges]
    assert_close(ew.aggregate(graph, column(1, 10), weight), column(30, 53))


def test_a_pyg_batch_keeps_its_graphs():
    data = pytest.importorskip("torch_geometric.data")
    members = [graph_of("0-1", 3), GRAPHS["no nodes"]()] * 2
    batch = ew.Graph.from_pyg(data.Batch.from_data_list([graph.to_pyg() for graph in members]))
    for graph in batch, ew.Graph.from_pyg(batch.to_pyg()):
        assert_close(ew.pool(graph, torch.ones(6)), [3, 0, 3, 0])
