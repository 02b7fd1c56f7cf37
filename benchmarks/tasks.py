"""Each task as a function to time, built from one library's layers."""

from itertools import cycle, pairwise

import torch
from torch import nn
from torch.nn import functional

from benchmarks import by_hand
from benchmarks.cases import (
    BATCH_SIZE,
    CLASSES,
    EDGE_WIDTHS,
    HEADS,
    SAMPLED_BATCHES,
    SHAPES,
    TARGETS,
)


class Stack(nn.Module):
    """The model that a peer's user writes."""

    def __init__(self, layers, widths, norm, input_dropout):
        super().__init__()
        self.layers, self.input_dropout = nn.ModuleList(layers), input_dropout
        self.norms = nn.ModuleList(
            nn.BatchNorm1d(w) if norm else nn.Identity() for w in widths[1:-1]
        )

    def forward(self, graph, x):
        if self.input_dropout and x.is_sparse:
            values = functional.dropout(x.values(), self.input_dropout)
            x = torch.sparse_coo_tensor(x.indices(), values, x.shape, is_coalesced=True)
        elif self.input_dropout:
            x = functional.dropout(x, self.input_dropout)
        graphs = graph if isinstance(graph, list) else [graph] * len(self.layers)
        for layer, norm, block in zip(self.layers, self.norms, graphs):  # noqa: B905 (one norm short)
            x = functional.dropout(norm(layer(block, x)).relu(), 0.5)
        return self.layers[-1](graphs[-1], x)


class Library:
    """A subclass gives `settings`, `graph`, `layer` and more. Its best setting is reported."""

    def __init__(self, setting, layer_name, device):
        self.setting, self.name, self.device = setting, layer_name, device

    use_threads = staticmethod(torch.set_num_threads)

    def has_room_for(self, edge_values):
        return True

    def empty_cache(self):
        """So that memory which is kept between steps counts too."""

    def model(self, widths, norm, input_dropout):
        heads = [HEADS] * (len(widths) - 2) + [1]
        layers = [self.layer(*pair, h) for pair, h in zip(pairwise(widths), heads, strict=True)]
        return Stack(layers, widths, norm, input_dropout)

    def graph_model(self, in_dim):
        return by_hand.GraphClassifier(self, in_dim)

    def finished(self, module):
        return module.to(self.device)

    def bag_of_words(self, x):
        return x.to_sparse() if "sparse x" in self.setting else x


def split_graphs(arrays):
    """Each graph's own edges and its nodes' places."""
    edges, members = arrays["edges"], arrays["members"]
    owners, sizes = members[edges[0]], members.bincount()
    local = (edges - (sizes.cumsum(0) - sizes)[owners])[:, owners.argsort(stable=True)]
    own_edges = local.split(owners.bincount(minlength=len(sizes)).tolist(), dim=1)
    return list(zip(own_edges, torch.arange(len(members)).split(sizes.tolist()), strict=True))


def with_loops(edges, num_nodes):
    """For peers that would otherwise add them at every call."""
    loops = torch.arange(num_nodes, device=edges.device).expand(2, -1)
    return torch.cat([edges[:, edges[0] != edges[1]], loops], dim=1)


def build(library, case, arrays):
    task = case.task
    arrays = {name: torch.from_numpy(array).to(library.device) for name, array in arrays.items()}
    if task == "wl":
        return library.wl(split_graphs(arrays))
    if task == "join":
        return library.join(split_graphs(arrays)[:BATCH_SIZE])
    if task in ("batches", "epoch"):
        batches = library.loader(split_graphs(arrays), arrays["x"], arrays["labels"])
        if task == "batches":
            return lambda: sum(1 for _ in batches)
        return _training(library.graph_model(arrays["x"].shape[1]), batches)
    if task.startswith("sample"):
        return _sampling(library, task, arrays["edges"], len(arrays["members"]))
    if task == "paper":
        x, labels = library.bag_of_words(arrays["x"]), arrays["labels"]
        graph = library.graph(arrays["edges"], arrays["members"])
        model = library.model([x.shape[1], 16, int(labels.max()) + 1], False, 0.5)
        return _training(library.finished(model), [(graph, x, labels)] * 200, arrays["train"])

    return _on_random_features(library, case, arrays["edges"], arrays["members"])


def _on_random_features(library, case, edges, members):
    nodes, width, device = len(members), case.width, library.device
    graph = None if case.task == "fresh" else library.graph(edges, members)
    x = torch.randn(nodes, width, device=device)
    if case.task == "step":
        model = library.finished(library.model([width] * 3 + [CLASSES], True, 0.0))
        return _training(model, [(graph, x, torch.randint(CLASSES, (nodes,), device=device))])

    layer = library.finished(library.layer(width, width, 1 if width % HEADS else HEADS))
    inputs = [x.requires_grad_(case.task != "infer")]
    if library.name in EDGE_WIDTHS:
        inputs.append(torch.randn(edges.shape[1], EDGE_WIDTHS[library.name], device=device))
    if library.name == "graph-network":
        inputs.append(torch.randn(int(members.max()) + 1, width, device=device))

    def results():
        out = layer(library.fresh(edges, nodes) if graph is None else graph, *inputs)
        return out if isinstance(out, tuple) else (out,)

    if case.task == "infer":
        layer.eval()
        run = torch.no_grad()(results)
        run()
        return run
    leaves, upstream = [x, *layer.parameters()], [torch.randn_like(out) for out in results()]
    return lambda: torch.autograd.grad(results(), leaves, upstream, allow_unused=True)


def _sampling(library, task, edges, count):
    nodes = torch.randperm(count)[: SAMPLED_BATCHES * TARGETS]
    if task == "sample":
        sample, batches = library.sampler(edges, count), cycle(nodes.split(TARGETS))
        return lambda: sample(next(batches))
    x, labels = torch.randn(count, SHAPES["huge"].width), torch.randint(CLASSES, (count,))
    model = library.model([x.shape[1], 128, 128, CLASSES], False, 0.0)
    return _training(model, library.sampled_batches(edges, nodes, x, labels))


def _training(model, batches, rows=slice(None)):
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    def train():
        for graph, x, labels in batches:
            optimizer.zero_grad()
            functional.cross_entropy(model(graph, x)[rows], labels[rows]).backward()
            optimizer.step()

    return train


class Unpacked:
    """A loader whose batches become (graph, x, labels)."""

    def __init__(self, loader, unpack):
        self.loader, self.unpack = loader, unpack

    def __iter__(self):
        return map(self.unpack, self.loader)
