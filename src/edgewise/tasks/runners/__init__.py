"""How a model is run: on the whole graph, on samples of it, or on batches of graphs."""

from torch import Tensor, nn

from edgewise.tasks.feed import Feed
from edgewise.tasks.recipes import Recipe
from edgewise.tasks.runners.base import Runner
from edgewise.tasks.runners.graphs import OnGraphs
from edgewise.tasks.runners.samples import OnSamples
from edgewise.tasks.runners.whole import OnWhole
from edgewise.tasks.sampled_feed import SampledFeed


def runner_for(
    per: str, recipe: Recipe, model: nn.Module, feed: Feed, labels: Tensor | None = None
) -> Runner:
    kind = OnGraphs if per == "graph" else OnSamples if isinstance(feed, SampledFeed) else OnWhole
    return kind(per, recipe, model, feed, labels if "labels" in recipe.extras else None)


__all__ = ["OnSamples", "OnWhole", "Runner", "runner_for"]
