"""Exported layers give the same numbers on graphs of other sizes, in torch and in ONNX Runtime."""

import pytest
import torch
from torch.export import Dim
from torch.utils import _pytree

import edgewise as ew
from tests.helpers import assert_close, random_graph, run_python
from tests.nn.catalogue import MODULES, TRACED, batch_of, features

ROWS = {0: Dim.DYNAMIC}


class OnTensors(torch.nn.Module):
    def __init__(self, module):
        super().__init__()
        self.module = module

    def forward(self, x, edges, members, sizes):
        batch = {"graph_index": members, "num_graphs": sizes.shape[0]}
        return self.module(ew.Graph(edges[0], edges[1], x.shape[0], **batch), x)


def tensors_of(graph):
    members = graph.graph_index
    edges = torch.stack([graph.source, graph.target])
    return features(graph).float(), edges, members, members.bincount(minlength=graph.num_graphs)


def exported(module):
    shapes = ROWS, {1: Dim.DYNAMIC}, ROWS, ROWS
    return torch.export.export(
        OnTensors(module), tensors_of(batch_of([7, 12])), dynamic_shapes=shapes
    )


def in_onnx_runtime(program, inputs):
    runtime = pytest.importorskip("onnxruntime")
    model = torch.onnx.export(program, verbose=False, optimize=False).model_proto
    session = runtime.InferenceSession(model.SerializeToString())
    names = [each.name for each in session.get_inputs()]
    return torch.from_numpy(
        session.run(None, dict(zip(names, [t.numpy() for t in inputs], strict=True)))[0]
    )


@pytest.mark.parametrize("name", TRACED)
def test_exports_take_any_size(name):
    module = MODULES[name]().eval()
    program, graph = exported(module), batch_of([30, 1, 0, 900, 5])
    inputs = tensors_of(graph)
    expected = module(graph, inputs[0])
    assert_close(program.module()(*inputs), expected)
    if name != "Chebyshev solved":  # which calls SciPy
        assert_close(in_onnx_runtime(program, inputs), expected)


@pytest.mark.parametrize("make", [lambda n: random_graph(n, 3 * n), lambda n: batch_of([n] * n)])
def test_a_graph_can_be_an_argument(make):
    model, small, large = ew.models.GraphModel("gat", 5, 8, 2).eval(), make(4), make(11)
    shapes = torch.export.AdditionalInputs()
    for graph in small, make(6):
        shapes.add((graph, features(graph).float()))
    program = torch.export.export(model, (small, features(small).float()), dynamic_shapes=shapes)
    x = features(large).float()
    assert_close(program.module()(large, x), model(large, x))


def test_a_saved_export_runs_without_this_package(tmp_path):
    layer, inputs = ew.nn.GATv2(5, 6, 2), tensors_of(batch_of([9, 4, 6]))
    torch.export.save(exported(layer), tmp_path / "layer.pt2")
    torch.save(inputs, tmp_path / "inputs.pt")
    program = """if True:
        import sys, torch
        print(torch.export.load("layer.pt2").module()(*torch.load("inputs.pt")).sum().item())
        assert "edgewise" not in sys.modules
    """
    result = run_python("-c", program, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert_close(OnTensors(layer)(*inputs).sum(), float(result.stdout))


def test_a_graph_whose_tensors_were_changed_is_checked_again():
    with pytest.raises(ValueError, match="out of range for 5 nodes"):
        _pytree.tree_map(lambda tensor: tensor + 5, random_graph(5, 9))


def test_a_graph_with_one_end_changed_forgets_its_sorted_edges():
    graph, x = random_graph(5, 9), torch.randn(5)
    ew.aggregate(graph, x)
    (source, *rest), layout = _pytree.tree_flatten(graph)
    changed = _pytree.tree_unflatten([source.flip(0), *rest], layout)
    assert_close(
        ew.aggregate(changed, x), torch.zeros(5).index_add(0, graph.target, x[source.flip(0)])
    )
