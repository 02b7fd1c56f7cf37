"""How each named model is built and trained. Imports nothing heavy, for `--help`'s sake."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Recipe:
    model: dict[str, Any]  # the model's arguments
    learning_rate: float
    weight_decay: float
    decay_first_layer_only: bool = False
    epochs: int = 1000
    patience: int = 100
    batch_size: int = 32  # graphs, or in sampling nodes or links
    fanouts: tuple[int, ...] = ()
    name: str = ""
    family: str = "stack"  # NodeModel or GraphModel; or "network", or "own" for a user's module
    extras: tuple[str, ...] = ()  # inputs that derive from the graph, as `Feed` names them
    anneals: bool = False  # AdamW with warm-up and cosine decay, and not Adam at one rate
    check_every: int = 1  # epochs
    stops_on: str = "loss"  # of validation; or its "error", which overconfidence spoils less
    # If set, only parameters whose names end so decay, and the rest learn at a tenth of the rate.
    main_weights: str = ""


def _model(hidden_dim: int, dropout: float, **options: Any) -> dict[str, Any]:
    return {"hidden_dim": hidden_dim, "dropout": dropout, "input_dropout": dropout, **options}


def _attention(**layer_options: float) -> Recipe:
    model = _model(64, 0.6, heads=8, activation="elu", layer_options=layer_options)
    return Recipe(model, 0.005, 5e-4)


def _for_graphs(depth: int = 4, **options: Any) -> Recipe:
    model = {"hidden_dim": 64, "depth": depth, "dropout": 0.1, "norm": "batch", **options}
    return Recipe(model, 0.001, 0.0, epochs=200, patience=30)


_PLAIN = Recipe(_model(64, 0.5), 0.01, 5e-4)
# For layers with enough weights to learn a few labels by heart.
_HELD_BACK = Recipe(_model(32, 0.5, input_dropout=0.8), 0.003, 2e-3)
_GCN = Recipe(_model(16, 0.5), 0.01, 5e-4, decay_first_layer_only=True, epochs=200)

# GCN, SGC, ChebNet and GAT follow their papers' recipes for citation graphs.
_FOR_NODES = {
    "gcn": _GCN,
    "sgc": Recipe({"hidden_dim": 1, "depth": 1}, 0.2, 1.3e-5, epochs=100),
    "multihop": _GCN,
    "chebyshev": _GCN,
    "monet": Recipe(_model(16, 0.5), 0.01, 3e-2, epochs=200, main_weights="linear.weight"),
    "sage": _PLAIN,
    "sage-pool": replace(_PLAIN, model=_model(64, 0.5, layer_options={"pool_dim": 64})),
    "gin": _HELD_BACK,
    "gat": _attention(dropout=0.6, value_dropout=0.6),
    "gatv2": _attention(dropout=0.6),
    "dot-product": _attention(dropout=0.6),
    "mpnn": Recipe(_model(64, 0.8), 0.01, 5e-3),
    "convolutional": _HELD_BACK,
    "attentional": _HELD_BACK,
    "message-passing": _HELD_BACK,
    "interaction": _HELD_BACK,
    "graph-network": _HELD_BACK,
    "deepsets": _PLAIN,
}

_FOR_GRAPHS = dict.fromkeys(_FOR_NODES, _for_graphs(residual=True)) | {
    "gin": _for_graphs(),
    "mpnn": _for_graphs(1, layer_options={"steps": 3}),
    "diffpool": _for_graphs(3),
    **dict.fromkeys(["gat", "gatv2", "dot-product"], _for_graphs(residual=True, heads=4)),
}

RECIPES = {"node": _FOR_NODES, "graph": _FOR_GRAPHS}
MODELS = list(_FOR_GRAPHS)
TASKS = ["classification", "regression", "links", "embeddings"]
FINALISTS = {
    "low": 1,
    "normal": 3,
    "high": 5,
}  # for each effort, the most models that train in full


def one_of(what: str, name: str, choices: Collection[str]) -> str:
    if name.lower() not in choices:
        raise ValueError(f"unknown {what} {name!r}; choose from {', '.join(choices)}")
    return name.lower()
