"""GraphSAGE with sampling, on nodes that were absent in training, beside their features alone."""

import torch
from torch.nn.functional import cross_entropy

import edgewise as ew
from reproductions.common import accuracy, benchmark, parse, print_header, print_row, spread, train

MODELS = {
    "Features alone": {"layer": "deepsets"},
    "GraphSAGE, mean": {"layer": "sage"},
    "GraphSAGE, pool": {"layer": "sage-pool", "layer_options": {"pool_dim": 128}},
}
FANOUTS = [10, 25]  # the paper's: 25 in the first layer, and 10 in the last


def run(data, model_options, seed, epochs):
    torch.manual_seed(seed)
    graph, x, labels = data.graph, data.x.to_dense(), data.labels
    x = torch.nn.functional.normalize(x)
    order, count = torch.randperm(graph.num_nodes), graph.num_nodes

    def loader(first_share, last_share):
        """For one part of the nodes. The graph lacks the later parts, and all their edges."""
        first, last = int(first_share * count), int(last_share * count)
        present = order[:last]
        sampler = ew.NeighborSampler(graph.subgraph(present), FANOUTS, seed)
        return ew.NeighborLoader(
            sampler, range(first, last), x[present], labels[present], batch_size=512
        )

    @torch.no_grad()
    def score(batches):
        pairs = [(model(batch.blocks, batch.x), batch.y) for batch in batches]
        return accuracy(*map(torch.cat, zip(*pairs, strict=True)))

    training, validation, test = loader(0, 0.7), loader(0.7, 0.8), loader(0.8, 1)
    widths = {"in_dim": x.shape[1], "hidden_dim": 128, "out_dim": len(data.classes)}
    model = ew.models.NodeModel(**widths, dropout=0.5, l2_normalize=True, **model_options)
    train(
        model,
        torch.optim.Adam(model.parameters(), 0.01),
        lambda: (cross_entropy(model(batch.blocks, batch.x), batch.y) for batch in training),
        lambda: -score(validation),
        epochs,
    )
    return score(test)


def main(arguments=None):
    options, results = parse(__doc__, arguments), {}
    plans, seeds = ({"cora": 5}, 1) if options.quick else ({"cora": 30, "pubmed": 8}, 5)
    print_header("Data", *MODELS)
    for name, epochs in plans.items():
        data = ew.load_dataset(benchmark("planetoid", name))
        for model, model_options in MODELS.items():
            results[model, name] = [run(data, model_options, seed, epochs) for seed in range(seeds)]
        print_row(name, *(spread(results[model, name]) for model in MODELS))
    return results


if __name__ == "__main__":
    main()
