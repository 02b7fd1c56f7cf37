"""Layers written by hand on `torch.sparse` (MKL or cuSPARSE), with the transpose stored."""

import torch
from torch import nn

from benchmarks.by_hand import mlp
from benchmarks.tasks import Library, with_loops

NAMES = "gcn", "sage", "gin", "sgc", "multihop", "chebyshev"


class Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, matrix, transpose):
        ctx.transpose = transpose
        return matrix @ x

    @staticmethod
    def backward(ctx, grad):
        return ctx.transpose @ grad, None, None


class Layer(nn.Module):
    def __init__(self, name, in_dim, out_dim):
        super().__init__()
        self.name = name
        self.after = mlp(in_dim, out_dim) if name == "gin" else nn.Linear(in_dim, out_dim)
        self.own = nn.Linear(in_dim, out_dim, bias=False) if name == "sage" else None

    def forward(self, graph, x):
        summary = Product.apply(x, *graph)
        summary = Product.apply(summary, *graph) if self.name == "sgc" else summary
        out = self.after(summary + x if self.name == "gin" else summary)
        return out if self.own is None else torch.addmm(out, x, self.own.weight.t())


class Polynomial(nn.Module):
    """Of order 2. ChebNet's signs are left to the weights."""

    def __init__(self, name, in_dim, out_dim):
        super().__init__()
        self.name = name
        self.maps = nn.ModuleList(nn.Linear(in_dim, out_dim, bias=k == 0) for k in range(3))

    def forward(self, graph, x):
        first = Product.apply(x, *graph)
        second = Product.apply(first, *graph)
        second = x.sub(second, alpha=2) if self.name == "chebyshev" else second
        out = torch.addmm(self.maps[0](x), first, self.maps[1].weight.t())
        return torch.addmm(out, second, self.maps[2].weight.t())


class Adapter(Library):
    @staticmethod
    def settings(task, name, device):
        return ["int32 CSR"] if task == "layer" and name in NAMES else []

    def graph(self, edges, members):
        num_nodes = len(members)
        edges = with_loops(edges, num_nodes) if self.name in ("gcn", "sgc") else edges
        degree = edges[1].bincount(minlength=num_nodes).float()
        weight = {
            "sage": 1 / degree[edges[1]],
            "gin": torch.ones_like(edges[0], dtype=torch.float32),
        }.get(self.name, degree.clamp(min=1).rsqrt()[edges].prod(0))

        def csr(indices):
            matrix = torch.sparse_coo_tensor(indices, weight, (num_nodes,) * 2).to_sparse_csr()
            parts = matrix.crow_indices().int(), matrix.col_indices().int(), matrix.values()
            return torch.sparse_csr_tensor(*parts, matrix.shape)

        return csr(edges.flip(0)), csr(edges)

    def layer(self, in_dim, out_dim, heads):
        if self.name in ("multihop", "chebyshev"):
            return Polynomial(self.name, in_dim, out_dim)
        return Layer(self.name, in_dim, out_dim)
