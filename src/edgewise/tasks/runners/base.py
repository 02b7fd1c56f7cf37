"""What every runner does."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from edgewise.graph.transfer import sent
from edgewise.tasks import workers
from edgewise.tasks.feed import Feed
from edgewise.tasks.recipes import Recipe

SHOWN_SHARE = 0.7  # of the training labels, while the others are being trained on


class Work(NamedTuple):
    rows: Tensor  # of all workers
    own: Tensor
    run: Callable[[], tuple[Tensor, Any]]  # gives the outputs for `own`, and a side loss


class Runner:
    """`labels` is what `Feed.with_labels` takes, for a model that reads them."""

    def __init__(
        self, per: str, recipe: Recipe, model: nn.Module, feed: Feed, labels: Tensor | None
    ) -> None:
        self.per, self.recipe, self.model, self.feed, self.labels = per, recipe, model, feed, labels

    def batches(self, rows: Tensor) -> Iterator[Work]:
        """An epoch of training. All workers draw the same batches, before any model is run."""
        raise NotImplementedError

    def compute(self, rows: Tensor) -> Tensor:
        """The outputs, by this worker alone."""
        raise NotImplementedError

    def outputs(self, rows: Tensor) -> Tensor:
        return workers.in_shares(self.compute, rows)

    def everything(self) -> Tensor:
        """The exact outputs for all rows. Training must be over."""
        count = self.feed.data.tables["graph" if self.per == "graph" else "node"].rows
        return self.outputs(torch.arange(count, device=self.feed.home))

    def settle(self) -> None:
        """Training is over, and from now on `outputs` must be exact."""


def shuffled(rows: Tensor) -> Tensor:
    return rows[sent(torch.randperm(len(rows)), rows.device)]


def even_batches(rows: Tensor, size: int) -> tuple[Tensor, ...]:
    """Shuffled, and of even size, because batch norm is upset by a last one of a few rows."""
    return shuffled(rows).tensor_split(max(1, min(-(-len(rows) // size), len(rows) // 2)))
