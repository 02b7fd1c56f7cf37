"""Predicting columns of nodes, or of whole graphs."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from edgewise import _scratch
from edgewise.data.preparation import Prepared
from edgewise.graph.transfer import sent
from edgewise.tasks import member, workers
from edgewise.tasks.feed import Feed
from edgewise.tasks.metrics import Scores, target_scores
from edgewise.tasks.objective import Objective
from edgewise.tasks.recipes import Recipe
from edgewise.tasks.runners import runner_for
from edgewise.tasks.runners.base import Work


def label_inputs(objective: Objective, truth: Tensor, rows: Any, feed: Feed) -> Tensor:
    """What `Feed.with_labels` takes, where these rows have this truth."""
    shape = feed.data.nodes.rows, objective.width + 1
    labels = torch.from_numpy(_scratch.empty(shape, np.float32)).zero_()
    labels[rows] = nn.functional.pad(objective.perfect(truth).nan_to_num(), (0, 1), value=1.0).cpu()
    return labels.to(feed.home)


class Labelled:
    """All that the models of one search share. `problem` gives one model's part."""

    averages = True

    def __init__(self, prepared: Prepared, feed: Feed) -> None:
        self.prepared, self.feed, self.objective = prepared, feed, Objective(prepared.targets)
        self._truth = self.objective.truth(prepared.truth).to(feed.home)
        self.rows = {
            part: torch.from_numpy(rows).to(feed.home) for part, rows in prepared.split.items()
        }
        self.out_dim = self.objective.width

    def truth(self, rows: Tensor) -> Tensor:
        return sent(self._truth[sent(rows, self.feed.home)], self.feed.device)

    def labels(self) -> Tensor:
        train = self.rows["train"]
        return self.feed.once(
            "labels",
            lambda: label_inputs(self.objective, self.truth(train), train.cpu(), self.feed),
        )

    def problem(self, recipe: Recipe, own: member.OwnModel | None) -> "_Problem":
        return _Problem(
            self, recipe, member.build(recipe, self.prepared.per, own).to(self.feed.device)
        )

    def error(self, answers: Tensor) -> float:
        """On validation."""
        return self.objective.error(answers, self.truth(self.rows["validation"]))

    def scores(self, answers: Tensor, part: str) -> Scores:
        truth = self.prepared.truth[self.prepared.split[part]]
        return target_scores(self.prepared.targets, self.objective.per_target(answers), truth)


class _Problem:
    def __init__(self, task: Labelled, recipe: Recipe, model: nn.Module) -> None:
        self.task, self.model = task, model
        labels = task.labels() if "labels" in recipe.extras else None
        self.runner = runner_for(task.prepared.per, recipe, model, task.feed, labels)

    def steps(self) -> Iterator[Callable[[], Tensor]]:
        """An epoch. Each gives this worker's loss, and the mean of those is the batch's."""
        return (
            partial(self._loss, batch) for batch in self.runner.batches(self.task.rows["train"])
        )

    def _loss(self, batch: Work) -> Tensor:
        (outputs, side_loss), truth = batch.run(), self.task.truth(batch.own)
        loss = self.task.objective.loss(outputs, truth)
        if len(batch.own) == len(batch.rows):
            return loss + side_loss
        labelled_share = truth.isfinite().sum() / self.task.truth(batch.rows).isfinite().sum()
        return workers.count() * (
            labelled_share * loss + len(batch.own) / len(batch.rows) * side_loss
        )

    def evaluate(self, part: str) -> tuple[Tensor, float]:
        """The answers, and their loss."""
        rows, objective = self.task.rows[part], self.task.objective
        outputs = self.runner.outputs(rows)
        return objective.answers(outputs), float(objective.loss(outputs, self.task.truth(rows)))
