"""A model with its recipe, and how each family of models is called."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from edgewise import ops
from edgewise.models import LAYERS, GraphModel, NodeModel
from edgewise.models.network import Network
from edgewise.tasks.feed import Feed
from edgewise.tasks.recipes import Recipe

# A module, or what makes one from `in_dim` and `out_dim`.
OwnModel = nn.Module | Callable[[int, int], nn.Module]


def build(recipe: Recipe, per: str, own: OwnModel | None) -> nn.Module:
    if recipe.family != "own":
        stack = GraphModel if per == "graph" else NodeModel
        return (Network if recipe.family == "network" else stack)(**recipe.model)
    if own is None:
        raise ValueError(
            "this model is a module of your own, and no code is saved; "
            "open it in Python, with ew.load(folder, model=module)"
        )
    return (
        own if isinstance(own, nn.Module) else own(recipe.model["in_dim"], recipe.model["out_dim"])
    )


def takes(recipe: Recipe, model: nn.Module) -> set[str]:
    """Which of "edge_x" and "weight" the model reads."""
    if recipe.family == "own":
        return {"edge_x", "weight"} & set(inspect.signature(model.forward).parameters)
    kind = LAYERS.get(recipe.model["layer"]) if recipe.family == "stack" else None
    names = {"edge_x": recipe.model.get("edge_dim"), "weight": kind is None or kind.is_weighted}
    return {name for name, is_taken in names.items() if is_taken}


def obstacle_to_sampling(family: str, layer: str | None) -> str | None:
    if family == "own":
        return (
            "a module of your own is given the whole graph (ew.NeighborLoader serves your own loop)"
        )
    is_local = layer not in LAYERS or LAYERS[layer].is_local
    return None if is_local else f"a layer of {layer} reaches beyond a node's neighbours"


def arguments(recipe: Recipe, model: nn.Module, feed: Feed) -> dict[str, Any]:
    """`graph`, `x`, and whichever of `edge_x`, `weight` and `extra` the model takes."""
    graph, edge_x, weight = feed.edges(both_ways=recipe.family == "network")
    x, extra = ops.dense(feed.x) if recipe.family == "own" else feed.x, feed.extra(recipe.extras)
    if recipe.family != "network" and extra is not None:
        x, extra = extra, None  # these get derived inputs only where there are no features
    optional, taken = (
        {"edge_x": edge_x, "weight": weight, "extra": extra},
        {*takes(recipe, model), "extra"},
    )
    return {
        "graph": graph,
        "x": x,
        **{n: t for n, t in optional.items() if t is not None and n in taken},
    }


def bound(
    recipe: Recipe, model: nn.Module, given: dict[str, Any], per: str
) -> Callable[..., Tensor]:
    """The model on these arguments. A user's own is checked, as its mistakes would be obscure."""
    if isinstance(model, NodeModel) and recipe.family == "stack":
        return model.bound_to(**given)
    graph, x = given["graph"], given["x"]
    run = partial(model, graph, x, **{k: v for k, v in given.items() if k not in ("graph", "x")})
    if recipe.family != "own":
        return run
    rows, width = graph.num_graphs if per == "graph" else graph.num_nodes, recipe.model["out_dim"]
    need = (
        f"Your model gets x with {x.shape[1]} columns, "
        f"and must give {width} for each {'graph' if per == 'graph' else 'node'}"
    )

    def checked() -> Tensor:
        try:
            out = run()
        except (RuntimeError, ValueError) as error:
            error.add_note(f"{need}. Pass model=lambda in_dim, out_dim: ... to be told both.")
            raise
        out = out[:, None] if out.ndim == 1 else out
        if out.ndim != 2 or len(out) != rows or (out.shape[1] != width and per != "edge"):
            raise ValueError(f"{need}: the shape ({rows}, {width}), not {tuple(out.shape)}")
        return out

    return checked


def copied_state(model: nn.Module) -> dict[str, Tensor]:
    with torch.no_grad():
        return {name: tensor.clone() for name, tensor in model.state_dict().items()}
