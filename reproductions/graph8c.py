"""Of all connected graphs of 8 nodes, the pairs that each untrained layer cannot tell apart."""

import networkx
import torch
from scipy.spatial import KDTree

import edgewise as ew
from reproductions.common import data_file, parse, print_header, print_row

MODELS = {name: (name, {}) for name in ew.models.LAYERS} | {
    "chebyshev, λmax solved": ("chebyshev", {"lambda_max": "solve"})
}


@torch.no_grad()
def vectors(graph, layer, layer_options, seed):
    """Four layers and a sum, in float64. A node's only feature is its degree."""
    torch.manual_seed(seed)
    model = ew.models.NodeModel(
        layer, 1, 16, 16, depth=4, activation="tanh", layer_options=layer_options
    )
    for parameter in model.parameters():
        parameter += 0.1 * torch.randn_like(
            parameter
        )  # or biases of 0 would keep rows in proportion
    out = ew.pool(
        graph, model.double().eval()(graph, graph.in_degree()[:, None].double() / 4).tanh()
    )
    return out[:, :2]


def pairs_alike(points):
    """Those that differ by no more than rounding."""
    tree = KDTree(points)
    return (tree.count_neighbors(tree, 1e-11, p=torch.inf) - len(points)) // 2


def main(arguments=None):
    options = parse(__doc__, arguments)
    graphs = networkx.read_graph6(data_file("expressivity/graph8c/graph8c.g6"))
    graph = ew.Graph.batch(map(ew.Graph.from_networkx, graphs[:: 3 if options.quick else 1]))
    sizes = ew.wl.classes(graph).bincount()
    results = {"1-WL": int((sizes * (sizes - 1) // 2).sum())}
    for name in ["gin", "sage", "deepsets"] if options.quick else MODELS:
        results[name] = pairs_alike(
            torch.cat([vectors(graph, *MODELS[name], seed) for seed in range(3)], 1)
        )
    print_header("Layer", "Pairs alike")
    for name in sorted(results, key=results.get):
        print_row(name, f"{results[name]:,}")
    return results


if __name__ == "__main__":
    main()
