"""Run by torchrun, or alone. Saves the gradients of an epoch's steps for several kinds of run."""

import sys

import networkx
import numpy as np
import pandas
import torch

import edgewise as ew
from edgewise.tasks import candidates, training, workers
from tests.tables import communities, fit


def without_chance_or_batch_norm(task, recipe):
    """Dropout is drawn, and batch norm is taken, by each worker for its own rows."""
    recipe = sized(task, recipe)
    if recipe.family == "own":
        return recipe
    model = recipe.model | {"dropout": 0.0, "input_dropout": 0.0, "norm": "layer"}
    return candidates.replace(recipe, model=model)


class Recorder:
    def __init__(self, parameters):
        self.parameters, self.state = list(parameters), {}

    def step(self, rate):
        gradients = [p.grad for p in self.parameters if p.grad is not None]
        for parameter in self.parameters:
            parameter.grad = None
        steps.append(torch.cat([gradient.flatten() for gradient in gradients]))


def runs():
    nodes, edges = communities()
    nodes["size"] = np.where(np.arange(150) % 4, nodes["hint"] ** 2, np.nan)
    graph, sampled = ew.read(nodes=nodes, edges=edges), {"model": "sage", "fanouts": [3, 3]}
    rows = [(n, *edge) for n in range(30) for edge in networkx.path_graph(2 + n % 5).edges]
    many = ew.read(
        edges=pandas.DataFrame(rows, columns=["graph", "from", "to"]),
        graphs={"graph": range(30), "y": np.arange(30) % 5 / 2},
    )
    yield "nodes", graph, ["team", "size"], sampled | {"batch_size": 25}
    yield "sharded", graph, "team", sampled | {"batch_size": 25, "shard": True}
    yield "uneven", graph, "team", sampled | {"batch_size": 4, "shard": True}
    yield "search", graph, "team", {"fanouts": [3], "shard": True}
    yield "whole", graph, "team", {"model": "gcn", "sample": False}
    yield "graphs", many, "y", {"model": "gcn", "batch_size": 5}
    yield "links", graph, None, sampled | {"task": "links", "batch_size": 45, "shard": True}
    yield "embeddings", graph, None, {"task": "embeddings", "model": "gcn", "sample": False}


sized, candidates.sized = candidates.sized, without_chance_or_batch_norm
training._optimizer = lambda model, recipe: Recorder(model.parameters())
results = {}
with workers.joined():
    for name, data, target, options in runs():
        steps = []
        predictor = fit(data, target, epochs=1, **options)
        feed = predictor._outcome.task.feed
        held = len(feed.rows.held) if options.get("shard") else None
        found = pandas.DataFrame(
            predictor.predict(**{"pairs": [("u1", "u2")]} if name == "links" else {})
        )
        results[name] = steps, torch.tensor(found.select_dtypes("floating").to_numpy()), held
    torch.save(results, f"{sys.argv[1]}/{workers.rank()}-of-{workers.count()}.pt")
