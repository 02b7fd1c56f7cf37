"""Layers written by hand on `torch.sparse` (MKL or cuSPARSE), with the transpose stored."""

import torch
from torch import nn

from benchmarks.tasks import Library, gin_mlp, with_loops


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
        self.after = gin_mlp(in_dim, out_dim) if name == "gin" else nn.Linear(in_dim, out_dim)
        self.own = nn.Linear(in_dim, out_dim, bias=False) if name == "sage" else None

    def forward(self, graph, x):
        summary = Product.apply(x, *graph)
        out = self.after(summary + x if self.name == "gin" else summary)
        return out if self.own is None else torch.addmm(out, x, self.own.weight.t())


class Adapter(Library):
    @staticmethod
    def settings(task, name, device):
        return ["int32 CSR"] if task == "layer" and name in ("gcn", "sage", "gin") else []

    def graph(self, edges, num_nodes):
        edges = with_loops(edges, num_nodes) if self.name == "gcn" else edges
        degree = edges[1].bincount(minlength=num_nodes).float()
        weight = {
            "gcn": degree.rsqrt()[edges].prod(0),
            "sage": 1 / degree[edges[1]],
            "gin": torch.ones_like(edges[0], dtype=torch.float32),
        }[self.name]

        def csr(indices):
            matrix = torch.sparse_coo_tensor(indices, weight, (num_nodes,) * 2).to_sparse_csr()
            parts = matrix.crow_indices().int(), matrix.col_indices().int(), matrix.values()
            return torch.sparse_csr_tensor(*parts, matrix.shape)

        return csr(edges.flip(0)), csr(edges)

    def layer(self, in_dim, out_dim, heads):
        return Layer(self.name, in_dim, out_dim)
