"""DictionaryLookup (Brody et al. 2022): each of k queries must fetch the value of its own key.

GAT ranks the keys alike for every query, so one head cannot do it. GATv2 can.
"""

import time
from functools import partial

import torch
from matplotlib.figure import Figure
from torch import nn
from torch.nn.functional import cross_entropy

import edgewise as ew
from reproductions.common import accuracy, parse, picture_file, print_header, print_row

WIDTH, QUERIES_IN_A_BATCH, TEST_GRAPHS = 128, 400, 100


def lookup_graphs(k, count):
    """In each, nodes 0 to k - 1 are the keys, and every key sends to the k queries after them."""
    keys, queries = torch.arange(k).repeat(k), k + torch.arange(k).repeat_interleave(k)
    return ew.Graph.batch([ew.Graph(keys, queries, 2 * k)] * count)


def new_values(k, count):
    return torch.rand(count, k).argsort(1)


class Lookup(nn.Module):
    def __init__(self, layer, k):
        super().__init__()
        self.attributes, self.values = nn.Embedding(k, WIDTH), nn.Embedding(k, WIDTH)
        self.layer, self.head = layer(WIDTH, WIDTH, self_loops=False), ew.nn.Linear(WIDTH, k)

    def features(self, values):
        queries = self.attributes.weight.expand(len(values), -1, -1)
        return torch.cat([queries + self.values(values), queries], dim=1).flatten(0, 1).relu()

    def forward(self, graph, values):
        """Logits for each query."""
        h = self.layer(graph, self.features(values)).view(len(values), 2, -1, WIDTH)
        return self.head(h[:, 1].flatten(0, 1))


def trained(layer, k, most_steps):
    """It stops after 100 batches in a row without a mistake. Every batch is newly drawn."""
    torch.manual_seed(0)
    model, count = Lookup(layer, k), QUERIES_IN_A_BATCH // k
    graph, optimizer = (
        lookup_graphs(k, count),
        torch.optim.Adam(model.parameters(), 0.003, fused=True),
    )
    steps = flawless = 0
    while steps < most_steps and flawless < 100:
        values = new_values(k, count)
        logits = model(graph, values)
        optimizer.zero_grad()
        cross_entropy(logits, values.flatten()).backward()
        optimizer.step()
        steps, flawless = steps + 1, (flawless + 1) * (accuracy(logits, values.flatten()) == 100)
    return model, steps


@torch.no_grad()
def draw(models, k, file):
    figure, graph, values = (
        Figure((7.5, 3.4), layout="constrained"),
        lookup_graphs(k, 1),
        new_values(k, 1),
    )
    for axes, (name, model) in zip(figure.subplots(1, 2), models.items(), strict=True):
        weights = model.layer.attention(graph, model.features(values)).view(k, k)
        image = axes.imshow(weights.numpy(), vmin=0, vmax=1, cmap="Blues")
        axes.set(title=name, xlabel="Key", ylabel="Query", xticks=range(k), yticks=range(k))
    figure.colorbar(image, ax=figure.axes, label="Attention")
    figure.savefig(file, dpi=100)


def main(arguments=None):
    options, results = parse(__doc__, arguments, steps=4000), {}
    sizes, most_steps = ([5], 400) if options.quick else ([10, 30, 100], options.steps)
    print_header("k", "Layer", "Test accuracy", "Steps", "CPU seconds")
    for k in sizes:
        models = {}
        for name, layer in {"GAT": ew.nn.GAT, "GATv2": partial(ew.nn.GATv2, tied=True)}.items():
            start = time.process_time()
            (models[name], steps), values = (
                trained(layer, k, most_steps),
                new_values(k, TEST_GRAPHS),
            )
            logits = models[name](lookup_graphs(k, TEST_GRAPHS), values)
            results[name, k] = accuracy(logits, values.flatten())
            print_row(k, name, f"{results[name, k]:.2f}", steps, round(time.process_time() - start))
        if k == sizes[0]:
            draw(models, k, picture_file(options, "attention.png"))
    return results


if __name__ == "__main__":
    main()
