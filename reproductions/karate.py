"""An untrained GCN already places the karate club's members by faction (Kipf and Welling 2017)."""

import torch
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

import edgewise as ew
from reproductions.common import parse, picture_file, print_header, print_row, spread


@torch.no_grad()
def embedding(graph, seed):
    """Three layers with tanh, as in the paper's appendix. Each member starts as its own column."""
    torch.manual_seed(seed)
    model = ew.models.NodeModel("gcn", graph.num_nodes, 4, 2, depth=3, activation="tanh")
    return model(graph, torch.eye(graph.num_nodes)).tanh()


def agreement(points, labels):
    """The share of members, in %, whose nearest other member is in their own faction."""
    nearest = torch.cdist(points, points).fill_diagonal_(torch.inf).argmin(1)
    return 100 * (labels[nearest] == labels).float().mean().item()


def draw(data, file):
    figure = Figure((9, 3), layout="constrained")
    figure.suptitle("The karate club through an untrained GCN")
    for seed, axes in enumerate(figure.subplots(1, 4)):
        points = embedding(data.graph, seed)
        ends = points[torch.stack([data.graph.source, data.graph.target], 1)].numpy()
        axes.add_collection(LineCollection(ends, colors="0.85", linewidths=0.7, zorder=0))
        for label, name in enumerate(data.classes):
            axes.scatter(*points[data.labels == label].T, s=18, label=name)
        axes.set(xlabel=f"Seed {seed}", xticks=[], yticks=[])
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", title="Faction")
    figure.savefig(file, dpi=100)


def main(arguments=None):
    options, data = parse(__doc__, arguments), ew.load_dataset("karate")
    graphs = {"With the edges": data.graph, "Without them": ew.Graph([], [], data.graph.num_nodes)}
    seeds = range(10 if options.quick else 100)
    results = {
        name: [agreement(embedding(graph, seed), data.labels) for seed in seeds]
        for name, graph in graphs.items()
    }
    print_header(*results)
    print_row(*map(spread, results.values()))
    draw(data, picture_file(options, "karate.png"))
    return results


if __name__ == "__main__":
    main()
