"""GIN and DiffPool on the TU sets. Each of ten folds tests once, and the next picks the epoch."""

import re
import time

import torch
from torch.nn.functional import cross_entropy

import edgewise as ew
from reproductions.common import accuracy, benchmark, parse, print_header, print_row, spread, train

GIN = {"layer": "gin", "depth": 4}
DIFFPOOL = {"layer": "diffpool", "depth": 2, "clusters": 8}
BARE_DIFFPOOL = DIFFPOOL | {"link_weight": 0.0, "entropy_weight": 0.0}
# The model's options, and the epochs.
CASES = {
    ("GIN", "MUTAG"): (GIN, 100),
    ("GIN", "PROTEINS"): (GIN, 40),
    ("GIN", "NCI1"): (GIN, 60),
    ("GIN", "IMDB-BINARY"): (GIN, 40),
    ("DiffPool", "PROTEINS"): (DIFFPOOL, 40),
    ("DiffPool without side losses", "PROTEINS"): (BARE_DIFFPOOL, 40),
    ("DiffPool", "ENZYMES"): (DIFFPOOL, 100),
    ("DiffPool without side losses", "ENZYMES"): (BARE_DIFFPOOL, 100),
}


def run(name, fold, model_options, epochs):
    torch.manual_seed(fold)
    data = ew.load_dataset(benchmark("tu", name), seed=fold)
    widths = {"in_dim": data.x.shape[1], "hidden_dim": 64, "out_dim": len(data.classes)}
    model = ew.models.GraphModel(**widths, dropout=0.1, norm="batch", **model_options)
    loader = ew.GraphLoader(
        data.graph, data.x, data.labels, members=data.split["train"], batch_size=64, drop_last=True
    )
    validation, test = loader.select(data.split["validation"]), loader.select(data.split["test"])

    def losses():
        for batch in loader:
            logits, side_loss = model.with_side_loss(batch.graph, batch.x)
            yield cross_entropy(logits, batch.y) + side_loss

    def validate():
        logits = model(validation.graph, validation.x)
        return -accuracy(logits, validation.y), cross_entropy(logits, validation.y)

    optimizer = torch.optim.Adam(model.parameters(), 0.003, fused=True)
    train(model, optimizer, losses, validate, epochs, anneals=True)
    return [accuracy(model(part.graph, part.x), part.y) for part in (validation, test)]


def main(arguments=None):
    options, results = parse(__doc__, arguments, only=""), {}
    cases = {(m, "MUTAG"): (o, 15) for (m, _), (o, _) in CASES.items()} if options.quick else CASES
    print_header("Model", "Data", "Epochs", "Validation", "Test", "CPU seconds")
    for (model, name), (model_options, epochs) in cases.items():
        if re.search(options.only, f"{model} {name}"):
            start, folds = time.process_time(), range(1 if options.quick else 10)
            runs = [run(name, fold, model_options, epochs) for fold in folds]
            validation, results[model, name] = zip(*runs, strict=True)
            seconds = round(time.process_time() - start)
            print_row(
                model, name, epochs, spread(validation), spread(results[model, name]), seconds
            )
    return results


if __name__ == "__main__":
    main()
