"""The recipes that a run tries. They follow from the task and the data's shape, never its name."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from edgewise.models import LAYERS
from edgewise.tasks.feed import LABEL_HOPS
from edgewise.tasks.recipes import FINALISTS, RECIPES, Recipe

if TYPE_CHECKING:
    from edgewise.tasks.training import Task

NO_EDGES = "no edges"
_CLUSTER_SHARE, _MOST_CLUSTERS = 0.1, 256
_MOST_LABEL_VALUES = 1 << 28


def _network(
    layer: str,
    depth: int,
    width: int,
    dropout: float,
    norm: str | None,
    *extras: str,
    **options: Any,
) -> Recipe:
    model = {"layer": layer, "hidden_dim": width, "depth": depth, "dropout": dropout, "norm": norm}
    title = {"mean": "sage", "sum": "gin"}.get(layer, layer)
    name = " + ".join([f"{title} {depth}×{width}", *(e for e in extras if e != "degrees")])
    return Recipe(
        model | options, 0.01, 0.05, epochs=200, patience=100,
        name=NO_EDGES if layer == "none" else name,
        family="network", extras=extras, anneals=True, check_every=5, stops_on="error",
    )  # fmt: skip


def _for_nodes(task: "Task") -> list[tuple[str, Recipe]]:
    """Each with the least effort that includes it."""
    words = {"input_dropout": 0.5} if task.feed.x.is_sparse_csr else {}
    return [
        ("low", _network("none", 2, 64, 0.5, "layer", **words)),
        ("low", _network("mean", 3, 64, 0.5, "layer", "degrees", **words)),
        ("low", _network("mean", 3, 64, 0.5, "layer", "degrees", "labels", **words)),
    ]


def _for_graphs(task: "Task") -> list[tuple[str, Recipe]]:
    return [
        ("low", _network("none", 1, 64, 0.1, "batch")),
        ("low", _network("sum", 3, 64, 0.1, "batch", "degrees")),
    ]


def _for_pairs(task: "Task") -> list[tuple[str, Recipe]]:
    return [
        ("low", _network("none", 1, 64, 0.2, "layer")),
        ("low", _network("gcn", 2, 64, 0.2, "layer", "degrees", "signatures", "neighbours")),
    ]


def searched(task: "Task", effort: str) -> list[Recipe]:
    listed = {"node": _for_nodes, "graph": _for_graphs, "edge": _for_pairs}[task.prepared.per](task)
    recipes = [recipe for least, recipe in listed if FINALISTS[least] <= FINALISTS[effort]]
    if len(task.feed.x) * _label_width(task) > _MOST_LABEL_VALUES:
        recipes = [recipe for recipe in recipes if "labels" not in recipe.extras]
    return [sized(task, recipe) for recipe in recipes]


def named(task: "Task", layer: str) -> Recipe:
    per = task.prepared.per
    recipes = RECIPES["graph" if per == "graph" else "node"]
    if layer not in recipes:
        raise ValueError(f"{layer} classifies whole graphs, and this task is about {per}s")
    recipe = replace(recipes[layer], name=layer, model={"layer": layer, **recipes[layer].model})
    if per == "edge":
        model = recipe.model | {"hidden_dim": 64, "dropout": 0.2, "input_dropout": 0.0}
        recipe = replace(
            _for_pairs(task)[0][1], name=layer, family="stack", model=model, extras=("neighbours",)
        )
    return sized(task, recipe)


def own(task: "Task") -> Recipe:
    recipe = RECIPES["graph"]["gin"] if task.prepared.per == "graph" else RECIPES["node"]["sage"]
    extras = ("neighbours",) if task.prepared.per == "edge" else ()
    return sized(task, replace(recipe, name="your model", family="own", model={}, extras=extras))


def _label_width(task: "Task") -> int:
    return len(LABEL_HOPS) * (task.out_dim + 1)


def sized(task: "Task", recipe: Recipe) -> Recipe:
    """With every width in it, so that the recipe alone rebuilds the model."""
    feed, per, layer = task.feed, task.prepared.per, recipe.model.get("layer")
    is_network = recipe.family == "network"
    if not is_network and not feed.inputs.has_features and per != "graph":
        recipe = replace(recipe, extras=(*recipe.extras, "degrees", "signatures"))
    extra, edge_x = (
        feed.extra(recipe.extras),
        (feed.both_ways if is_network else feed.as_given).edge_x,
    )
    extra_dim = 0 if extra is None else extra.shape[1]
    sizes: dict[str, Any] = {
        "in_dim": (not is_network and extra_dim) or feed.x.shape[1],
        "out_dim": task.out_dim,
    }
    if edge_x is not None and (
        is_network or (layer in LAYERS and "edge_dim" in LAYERS[layer].takes)
    ):
        sizes["edge_dim"] = edge_x.shape[1]
    if is_network:
        sizes["extra_dim"] = extra_dim + _label_width(task) * ("labels" in recipe.extras)
    if per == "graph":
        nodes = np.bincount(feed.inputs.data.members, minlength=feed.inputs.graph.num_graphs)  # type: ignore[arg-type]
        nodes = nodes[task.prepared.split["train"]]
        if is_network:
            sizes |= {"per_graph": True, "typical_size": max(1.0, float(nodes.mean()))}
        elif layer == "diffpool":  # a share of the nodes of a large training graph
            sizes["clusters"] = min(
                max(2, math.ceil(_CLUSTER_SHARE * np.quantile(nodes, 0.9))), _MOST_CLUSTERS
            )
    return replace(recipe, model=recipe.model | sizes)
