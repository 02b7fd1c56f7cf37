"""The recipes that a run tries. They follow from the task and the data's shape, never its name."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from edgewise.models import LAYERS
from edgewise.tasks.feed import LABEL_HOPS
from edgewise.tasks.problems.pairs import Pairs
from edgewise.tasks.recipes import FINALISTS, RECIPES, Recipe
from edgewise.tasks.sampled_feed import SampledFeed
from edgewise.tasks.scale import Scale

if TYPE_CHECKING:
    from edgewise.tasks.training import Task

NO_EDGES = "no edges"
_CLUSTER_SHARE, _MOST_CLUSTERS = 0.1, 256
_MOST_LABEL_VALUES, _WIDE, _GRAPH_STEPS = 1 << 30, 100, 800
_FANOUTS, _SAMPLED_BATCH = {1: [25], 2: [15, 10], 3: [10, 5, 5]}, 512
_SLOWEST, _MOST_STEPS = 1e-3, 800
_STEP_FACTOR = 2  # sampled steps for each step on the whole graph
Efforts = dict[str, list[Recipe]]  # each adds to those before it


def _network(
    layer: str, depth: int, width: int, dropout: float, norm: str, *extras: str, **options: Any
) -> Recipe:
    """All but the baseline also read degrees."""
    model = {"layer": layer, "hidden_dim": width, "depth": depth, "dropout": dropout, "norm": norm}
    title = "appnp" if "smoothing" in options else {"mean": "sage", "sum": "gin"}.get(layer, layer)
    name = " + ".join([f"{title} {depth}×{width}", *extras]) + ", batch norm" * (norm == "batch")
    name, extras = (NO_EDGES, ()) if title == "none" else (name, ("degrees", *extras))
    return Recipe(
        model | options, 0.01, 0.05, epochs=200, patience=80, name=name, family="network",
        extras=extras, anneals=True, check_every=5, stops_on="error",
    )  # fmt: skip


def _for_nodes(task: "Task", effort: str) -> Efforts:
    """Bags of words want much dropout. A few dense columns want little, and batch norm."""
    rate, norm = (0.5, "layer") if _is_wide(task) else (0.2, "batch")
    # Few labels are soon learnt by heart.
    decay = min(max(0.05, 400 / len(task.prepared.split["train"])), 2)

    def network(*shape: Any, words: float = 0.3, **options: Any) -> Recipe:
        recipe = _network(*shape, input_dropout=words * _is_wide(task), **options)
        least, epochs = 0.5 * (recipe.model["norm"] == "batch"), 400 if effort == "high" else 200
        return replace(recipe, weight_decay=max(decay, least), epochs=epochs, patience=epochs // 2)

    return {
        "low": [
            network("none", 2, 64, rate, "layer", words=0.5),  # its input may be a constant
            network("mean", 3, 64, rate, "batch"),
            network("mean", 2, 64, rate, norm, "labels"),
        ],
        "normal": [
            network("gcn", 2, 64, rate, "layer", words=0.7),
            network("none", 1, 64, rate, norm, words=0.7, smoothing=8),
            network("gat", 2, 64, rate, "batch", "labels"),
        ],
        "high": [
            network("mean", 6, 64, 0.3, "batch"),
            network("mean", 2, 128, 0.6, "layer", words=0.6),
            network("mean", 3, 64, 0.5, "batch", "labels", words=0.2),
            network("gcn", 3, 128, 0.5, "batch", words=0.5),
            network("sum", 4, 64, 0.2, "batch", feed_forward=True),
        ],
    }


def _for_graphs(task: "Task", effort: str) -> Efforts:
    count = len(task.prepared.split["train"])
    batch_size = 32 if count < 500 else 64 if count < 2500 else 128
    epochs = min(max(30, _GRAPH_STEPS * batch_size // count), 100) * (3 if effort == "high" else 1)

    def network(*shape: Any, **options: Any) -> Recipe:
        pace: Any = {"epochs": epochs, "patience": epochs // 2, "check_every": 1 + epochs // 30}
        return replace(
            _network(*shape, **options), learning_rate=0.005, batch_size=batch_size, **pace
        )

    return {
        "low": [network("none", 1, 64, 0.1, "layer"), network("sum", 3, 64, 0.0, "layer")],
        "normal": [
            network("sum", 4, 64, 0.1, "batch", feed_forward=True),
            network("mean", 2, 64, 0.1, "layer"),
        ],
        "high": [
            network("sum", 5, 128, 0.1, "layer", feed_forward=True),
            network("sum", 3, 128, 0.2, "batch"),
            network("gcn", 4, 128, 0.2, "batch"),
            network("gat", 3, 64, 0.1, "layer"),
        ],
    }


def _for_pairs(task: "Task", effort: str) -> Efforts:
    common = ["neighbours"] if task.averages else []  # an embedding has no use for them

    def network(layer: str, depth: int, width: int, *extras: str, **options: Any) -> Recipe:
        options["input_dropout"] = 0.5 * _is_wide(task)
        recipe = _network(layer, depth, width, 0.2, "batch", *extras, *common, **options)
        return replace(recipe, epochs=500 if effort == "high" else 200)

    return {
        "low": [network("none", 1, 64), network("mean", 2, 64, "signatures")],
        "normal": [network("none", 1, 64, smoothing=4), network("mean", 2, 64)],
        "high": [network("mean", 3, 128, "signatures"), network("gat", 2, 128)],
    }


def _is_wide(task: "Task") -> bool:
    return task.feed.inputs.head.shape[1] > _WIDE


def searched(task: "Task", effort: str) -> list[Recipe]:
    listing = {"node": _for_nodes, "graph": _for_graphs, "edge": _for_pairs}[task.prepared.per]
    efforts = listing(task, effort)
    recipes = [
        r for least in efforts if FINALISTS[least] <= FINALISTS[effort] for r in efforts[least]
    ]
    if task.feed.data.nodes.rows * _label_width(task) > _MOST_LABEL_VALUES:
        recipes = [recipe for recipe in recipes if "labels" not in recipe.extras]
    if isinstance(task.feed, SampledFeed):
        recipes = [recipe for recipe in recipes if _suits_samples(recipe)]
    return [sized(task, recipe) for recipe in recipes]


def _suits_samples(recipe: Recipe) -> bool:
    """A sample is a few hops deep, and its sum is not the whole's."""
    model = recipe.model
    return model["depth"] <= 3 and "smoothing" not in model and model["layer"] != "sum"


def named(task: "Task", layer: str) -> Recipe:
    per = task.prepared.per
    recipes = RECIPES["graph" if per == "graph" else "node"]
    if layer not in recipes:
        raise ValueError(f"{layer} classifies whole graphs, and this task is about {per}s")
    recipe = replace(recipes[layer], name=layer, model={"layer": layer, **recipes[layer].model})
    if per == "edge":
        model = recipe.model | {"hidden_dim": 64, "dropout": 0.2, "input_dropout": 0.0}
        recipe = replace(
            _for_pairs(task, "low")["low"][0],
            name=layer,
            family="stack",
            model=model,
            extras=("neighbours",),
        )
    if per != "graph":
        # The papers' rates suit rows that sum to 1. On long rows, they would silence every ReLU.
        safe = max(_SLOWEST, 0.5 / (task.feed.row_length or 1) ** 2)
        recipe = replace(recipe, learning_rate=min(recipe.learning_rate, safe))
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
    is_network, width = recipe.family == "network", feed.inputs.head.shape[1]
    if not is_network and not feed.inputs.encoding.has_features and per != "graph":
        recipe = replace(recipe, extras=(*recipe.extras, "degrees", "signatures"))
        width = feed.extra_dim(recipe.extras)
    sizes: dict[str, Any] = {"in_dim": width, "out_dim": task.out_dim}
    if is_network or (layer in LAYERS and "edge_dim" in LAYERS[layer].takes):
        sizes["edge_dim"] = feed.edge_dim(both_ways=is_network)
    if is_network:
        # Rows that sum to 1 would be drowned by the other inputs.
        sizes["input_scale"] = max(1.0, min(4, width**0.5 / 2) / (feed.row_length or 1))
        sizes["extra_dim"] = feed.extra_dim(recipe.extras) + _label_width(task) * (
            "labels" in recipe.extras
        )
    if per == "graph" and feed.data.members is not None:
        nodes = np.bincount(feed.data.members, minlength=feed.data.graph.num_graphs)[
            task.prepared.split["train"]
        ]
        if is_network:
            sizes |= {"per_graph": True, "typical_size": max(1.0, float(nodes.mean()))}
        elif layer == "diffpool":  # a share of the nodes of a large training graph
            clusters = math.ceil(_CLUSTER_SHARE * np.quantile(nodes, 0.9))
            sizes["clusters"] = min(max(2, clusters), _MOST_CLUSTERS)
    return replace(recipe, model=recipe.model | sizes)


def scaled(task: "Task", recipe: Recipe, scale: Scale) -> Recipe:
    """For sampling: fan-outs, and as many epochs as make a good number of steps."""
    if not isinstance(task.feed, SampledFeed):
        return replace(recipe, batch_size=scale.batch_size or recipe.batch_size)
    depth = recipe.model.get("depth", 2)
    if scale.fanouts and recipe.family == "stack":
        depth = len(scale.fanouts)
    sums = recipe.family == "stack" and LAYERS[recipe.model["layer"]].sums
    usual = [-1] if sums else _FANOUTS.get(depth, [10, 5, 2])
    wanted = [0] if recipe.name == NO_EDGES else scale.fanouts or usual
    size = scale.batch_size or _SAMPLED_BATCH
    rows = task.epoch_size if isinstance(task, Pairs) else len(task.prepared.split["train"])
    steps = math.ceil(rows / size)
    epochs = min(
        recipe.epochs, max(4, math.ceil(min(_STEP_FACTOR * recipe.epochs, _MOST_STEPS) / steps))
    )
    return replace(
        recipe,
        model=recipe.model | {"depth": depth},
        fanouts=tuple([*wanted, *wanted[-1:] * depth][:depth]),
        batch_size=size,
        epochs=epochs,
        patience=max(3, math.ceil(_STEP_FACTOR * recipe.patience / steps)),
        check_every=max(1, recipe.check_every * epochs // recipe.epochs),
    )
