"""Nodes, with the whole graph as one batch."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

from torch import Tensor

from edgewise.tasks import member, workers
from edgewise.tasks.runners.base import SHOWN_SHARE, Runner, Work, shuffled


class OnWhole(Runner):
    @cached_property
    def _bound(self) -> Callable[..., Tensor]:
        given = member.arguments(self.recipe, self.model, self.feed)
        return member.bound(self.recipe, self.model, given, self.per)

    def _run(self, labels: Tensor | None, share: float = 1.0) -> Tensor:
        if labels is None:
            return self._bound()
        extra: Any = self.feed.extra(self.recipe.extras)
        return self._bound(extra=self.feed.with_labels(extra, labels, share))

    def compute(self, rows: Tensor) -> Tensor:
        return self._run(self.labels)[rows]

    outputs = compute

    def everything(self) -> Tensor:
        return self._run(self.labels)

    def batches(self, rows: Tensor) -> Iterator[Work]:
        run = partial(self._run, None)
        if self.labels is not None:
            rows = shuffled(rows)[: max(1, round((1 - SHOWN_SHARE) * len(rows)))]
            run = partial(self._run, self.labels.index_fill(0, rows, 0), SHOWN_SHARE)
        own = workers.shares(rows)[workers.rank()]
        yield Work(rows, own, lambda: (run()[own], 0))
