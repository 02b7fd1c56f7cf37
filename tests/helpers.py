"""Awkward graphs, and ways to compare two functions on them."""

import os
import subprocess
import sys
import tracemalloc
from itertools import accumulate
from pathlib import Path

import torch

import edgewise as ew

ROOT = Path(__file__).parents[1]


def graph_of(text, num_nodes, device="cpu"):
    """From edges such as "0-1 1>2": `-` goes both ways and `>` one way."""
    pairs = []
    for edge in text.split():
        u, v = map(int, edge.replace(">", "-").split("-"))
        pairs += [(u, v), (v, u)] if "-" in edge else [(u, v)]
    return ew.Graph([u for u, _ in pairs], [v for _, v in pairs], num_nodes).to(device)


def random_graph(num_nodes, num_edges, seed=0):
    ends = torch.randint(num_nodes, (2, num_edges), generator=torch.Generator().manual_seed(seed))
    return ew.Graph(*ends, num_nodes)


def _hubs():
    """Two nodes that receive and send enough to be split on a GPU, loops and repeats included."""
    source, target = torch.randint(14, (2, 150), generator=torch.Generator().manual_seed(1))
    target[:70], target[70:105], source[50:125] = 3, 9, 5
    order = torch.randperm(150, generator=torch.Generator().manual_seed(2))
    return ew.Graph(source[order], target[order], 16)


GRAPHS = {
    "no nodes": lambda: ew.Graph([], [], 0),
    "no edges": lambda: ew.Graph([], [], 3),
    "loops and repeats": lambda: graph_of("0>0 0>0 0>1 0>1 1-2 2>2 3>1 4>3", 6),
    "hubs": _hubs,
}


def smooth_mlp(in_dim, out_dim):
    linear = torch.nn.Linear
    return torch.nn.Sequential(linear(in_dim, 7), torch.nn.Tanh(), linear(7, out_dim))


def write_gin_text(file, graphs, classes):
    """From NetworkX graphs whose nodes count from 0."""
    lines = [[len(graphs)]]
    for graph, label in zip(graphs, classes, strict=True):
        lines += [[len(graph), label], *([0, len(graph[n]), *graph[n]] for n in range(len(graph)))]
    file.write_text("".join(" ".join(map(str, line)) + "\n" for line in lines))
    return file


def column(*values, device="cpu"):
    return torch.tensor(values, dtype=torch.float32, device=device)[:, None]


def strided_randn(*shape, dtype=torch.float64, device="cpu"):
    """Normal values in a view that is contiguous along no dimension."""
    spread = torch.randn([2 * size for size in reversed(shape)], dtype=dtype, device=device)
    return spread[(slice(None, None, 2),) * len(shape)].permute([*reversed(range(len(shape)))])


def assert_close(actual, expected, tolerance=None):
    tolerance = tolerance or {8: 1e-10, 4: 1e-4, 2: 4e-2}[actual.dtype.itemsize]
    expected = torch.as_tensor(expected, dtype=torch.float64).cpu()
    finite = expected.detach().nan_to_num(0, 0, 0).abs()
    scale = max(1.0, float(finite.max())) if finite.numel() else 1.0
    torch.testing.assert_close(
        actual.double().cpu(), expected, rtol=tolerance, atol=tolerance * scale / 4, equal_nan=True
    )


def assert_same_function(function, definition, *inputs):
    """In outputs and gradients. The definition runs in float64."""
    ours = [x.detach().requires_grad_() for x in inputs]
    theirs = [x.detach().double().requires_grad_() for x in inputs]
    out, expected = function(*ours), definition(*theirs)
    assert out.dtype == inputs[0].dtype
    assert_close(out, expected)
    upstream = strided_randn(*out.shape, dtype=out.dtype, device=out.device)
    grads = torch.autograd.grad(out, ours, upstream)
    wanted = torch.autograd.grad(expected, theirs, upstream.double(), materialize_grads=True)
    for grad, wanted_grad in zip(grads, wanted, strict=True):
        assert_close(grad, wanted_grad, 4e-2 if out.dtype.itemsize == 2 else None)


def on_reference(function):
    def run(*inputs):
        with ew.backend("reference"):
            return function(*inputs)

    return run


def run_python(*arguments, source=ROOT / "src", cwd=None, **environment):
    """A fresh interpreter's result. A variable given as None is unset."""
    merged = os.environ | {"PYTHONPATH": f"{source}{os.pathsep}{ROOT}"} | environment
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        env={name: str(value) for name, value in merged.items() if value is not None},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=500,
    )


def allocated_bytes(run):
    """The most that `run` holds at once, by torch and by NumPy, once its caches are filled."""
    run()
    ew.empty_cache()
    tracemalloc.start()
    run()
    by_numpy = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        run()
    events = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    changes = [event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())]
    return by_numpy + max(accumulate(changes, initial=0))
