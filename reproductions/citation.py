"""GCN, ChebNet, SGC, MoNet and GAT on Cora, Citeseer and Pubmed, with the public split."""

import re
import time

import torch
from torch.nn.functional import cross_entropy

import edgewise as ew
from reproductions.common import accuracy, benchmark, parse, print_header, print_row, spread, train


def two_layers(layer, data, hidden=16, dropout=0.5, **options):
    widths = data.x.shape[1], hidden, len(data.classes)
    return ew.models.NodeModel(layer, *widths, dropout=dropout, input_dropout=dropout, **options)


def gcn(data, layer="gcn"):
    model = two_layers(layer, data)
    first, second = (list(each.parameters()) for each in model.layers)
    groups = [{"params": first, "weight_decay": 5e-4}, {"params": second}]
    return model, torch.optim.Adam(groups, 0.01, fused=True), {"epochs": 200}


def sgc(data):
    model = ew.models.NodeModel("sgc", data.x.shape[1], 1, len(data.classes), depth=1)
    decay = {"cora": 1.3e-5, "citeseer": 2.35e-5, "pubmed": 7.4e-5}[data.name]
    optimizer = torch.optim.Adam(model.parameters(), 0.2, weight_decay=decay, fused=True)
    return model, optimizer, {"epochs": 150 if data.name == "citeseer" else 100}


def monet(data):
    model = two_layers("monet", data)
    weights = [layer.linear.weight for layer in model.layers]
    gaussians = [p for p in model.parameters() if all(p is not weight for weight in weights)]
    decay = 5e-2 if data.name == "pubmed" else 3e-2
    groups = [{"params": weights, "weight_decay": decay}, {"params": gaussians, "lr": 0.001}]
    return model, torch.optim.Adam(groups, 0.01, fused=True), {"epochs": 200}


def gat(data):
    output_heads, rate, decay = (8, 0.01, 1e-3) if data.name == "pubmed" else (1, 0.005, 5e-4)
    options = {"activation": "elu", "layer_options": {"dropout": 0.6, "value_dropout": 0.6}}
    model = two_layers("gat", data, 64, 0.6, heads=8, output_heads=output_heads, **options)
    optimizer = torch.optim.Adam(model.parameters(), rate, weight_decay=decay, fused=True)
    return model, optimizer, {"epochs": 1000, "patience": 100}


RECIPES = {
    "GCN": gcn,
    "ChebNet": lambda data: gcn(data, "chebyshev"),
    "SGC": sgc,
    "MoNet": monet,
    "GAT": gat,
}


def run(recipe, data, seed, most_epochs=None):
    """Validation and test accuracy, at the epoch of least validation loss."""
    torch.manual_seed(seed)
    model, optimizer, plan = recipe(data)
    logits = model.bound_to(data.graph, data.x)  # SGC propagates here, once

    def loss(part):
        return cross_entropy(logits()[data.split[part]], data.labels[data.split[part]])

    plan["epochs"] = most_epochs or plan["epochs"]
    train(model, optimizer, lambda: [loss("train")], lambda: loss("validation"), **plan)
    return [
        accuracy(logits()[data.split[part]], data.labels[data.split[part]])
        for part in ("validation", "test")
    ]


def main(arguments=None):
    options, results = parse(__doc__, arguments, seeds=10, only=""), {}
    seeds, most_epochs = (1, 60) if options.quick else (options.seeds, None)
    print_header("Model", "Data", "Validation", "Test", "CPU seconds a seed")
    for name in ["cora"] if options.quick else ["cora", "citeseer", "pubmed"]:
        data = ew.load_dataset(benchmark("planetoid", name))
        for model, recipe in RECIPES.items():
            if re.search(options.only, f"{model} {name}"):
                start = time.process_time()
                runs = [run(recipe, data, seed, most_epochs) for seed in range(seeds)]
                validation, results[model, name] = zip(*runs, strict=True)
                seconds = f"{(time.process_time() - start) / seeds:.1f}"
                print_row(model, name, spread(validation), spread(results[model, name]), seconds)
    return results


if __name__ == "__main__":
    main()
