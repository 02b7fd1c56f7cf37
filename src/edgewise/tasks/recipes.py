"""How each named model is built and trained. Imports nothing heavy, for `--help`'s sake."""

from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Recipe:
    model: dict[str, Any]  # arguments of NodeModel
    learning_rate: float
    weight_decay: float
    decay_first_layer_only: bool = False
    epochs: int = 1000
    patience: int = 100


def _model(hidden_dim: int, dropout: float, **options: Any) -> dict[str, Any]:
    return {"hidden_dim": hidden_dim, "dropout": dropout, "input_dropout": dropout, **options}


def _attention(**layer_options: float) -> Recipe:
    model = _model(64, 0.6, heads=8, activation="elu", layer_options=layer_options)
    return Recipe(model, 0.005, 5e-4)


_PLAIN = Recipe(_model(64, 0.5), 0.01, 5e-4)

# GCN and GAT follow their papers' recipes for citation graphs.
RECIPES = {
    "gcn": Recipe(_model(16, 0.5), 0.01, 5e-4, decay_first_layer_only=True, epochs=200),
    "sage": _PLAIN,
    "sage-pool": replace(_PLAIN, model=_model(64, 0.5, layer_options={"pool_dim": 64})),
    "gin": _PLAIN,
    "gat": _attention(dropout=0.6, value_dropout=0.6),
    "gatv2": _attention(dropout=0.6),
}
