"""Predicting columns of nodes, or of whole graphs."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from edgewise.data.preparation import Prepared
from edgewise.models import GraphModel
from edgewise.tasks import member
from edgewise.tasks.feed import Feed
from edgewise.tasks.metrics import Scores, target_scores
from edgewise.tasks.objective import Objective
from edgewise.tasks.recipes import Recipe

_SHOWN_SHARE = 0.7  # of the training labels, in one step
_NODES_AT_ONCE = 20_000


def label_inputs(objective: Objective, truth: Tensor, rows: Any, nodes: int) -> Tensor:
    """What `Feed.label_columns` takes, where these rows have this truth."""
    labels = truth.new_zeros(nodes, objective.width + 1)
    labels[rows] = nn.functional.pad(objective.perfect(truth).nan_to_num(), (0, 1), value=1.0)
    return labels


class OnNodes:
    """The whole graph is one batch."""

    def __init__(self, recipe: Recipe, model: nn.Module, feed: Feed, labels: Tensor | None) -> None:
        given = member.arguments(recipe, model, feed)
        self._run, self._feed = member.bound(recipe, model, given, "node"), feed
        self._extra, self._labels = (
            given.get("extra"),
            labels if "labels" in recipe.extras else None,
        )

    def _with_labels(self, labels: Tensor, share: float = 1.0) -> Tensor:
        return self._run(extra=torch.cat([self._extra, self._feed.label_columns(labels, share)], 1))  # type: ignore[list-item]

    def outputs(self, rows: Tensor) -> Tensor:
        return (self._run() if self._labels is None else self._with_labels(self._labels))[rows]

    def steps(self, rows: Tensor) -> Iterator[tuple[Tensor, Tensor, Any]]:
        """Outputs, their rows and a side loss. No node is trained on while its label is shown."""
        if self._labels is None:
            yield self._run()[rows], rows, 0
            return
        count = max(1, round((1 - _SHOWN_SHARE) * len(rows)))
        hidden = rows[torch.randperm(len(rows))[:count]]
        yield (
            self._with_labels(self._labels.index_fill(0, hidden, 0), _SHOWN_SHARE)[hidden],
            hidden,
            0,
        )


class OnGraphs:
    def __init__(self, recipe: Recipe, model: nn.Module, feed: Feed, labels: None = None) -> None:
        self._recipe, self._model = recipe, model
        self._given = member.arguments(recipe, model, feed)
        graph = self._given.pop("graph")
        self._loader = feed.loader(graph)
        self._sizes = graph.graph_index.bincount(minlength=graph.num_graphs)

    def _batch(self, rows: Tensor) -> dict[str, Any]:
        graph: Any = self._loader.select(rows).graph
        picks = {"x": graph.parent_nodes, "extra": graph.parent_nodes}
        given = {
            n: t.index_select(0, picks.get(n, graph.parent_edges)) for n, t in self._given.items()
        }
        return {"graph": graph, **given}

    def _run(self, rows: Tensor) -> Tensor:
        return member.bound(self._recipe, self._model, self._batch(rows), "graph")()

    def outputs(self, rows: Tensor) -> Tensor:
        batch = self._sizes[rows].cumsum(0) // _NODES_AT_ONCE
        counts = batch.unique_consecutive(return_counts=True)[1].tolist()
        return torch.cat([self._run(part) for part in rows.split(counts)])

    def steps(self, rows: Tensor) -> Iterator[tuple[Tensor, Tensor, Any]]:
        size, rows = self._recipe.batch_size, rows[torch.randperm(len(rows))]
        # Even batches, because batch norm is upset by a last one of a few nodes.
        for part in rows.tensor_split(-(-len(rows) // size)):
            if self._sizes[part].sum() < 2:
                continue
            if isinstance(self._model, GraphModel):
                outputs, side_loss = self._model.with_side_loss(**self._batch(part))
                yield outputs, part, side_loss
            else:
                yield self._run(part), part, 0


RUNNERS: dict[str, Any] = {"node": OnNodes, "graph": OnGraphs}


class Labelled:
    """All that the models of one search share. `problem` gives one model's part."""

    averages = True

    def __init__(self, prepared: Prepared, device: torch.device) -> None:
        self.prepared, self.feed = prepared, Feed(prepared.inputs, device)
        self.objective = Objective(prepared.targets)
        self.truth = self.objective.truth(prepared.truth).to(device)
        self.rows = {
            part: torch.from_numpy(rows).to(device) for part, rows in prepared.split.items()
        }
        self.out_dim = self.objective.width
        self._labels: Tensor | None = None

    def problem(self, recipe: Recipe, own: member.OwnModel | None) -> "_Problem":
        if "labels" in recipe.extras and self._labels is None:
            train = self.rows["train"]
            self._labels = label_inputs(self.objective, self.truth[train], train, len(self.truth))
        model = member.build(recipe, self.prepared.per, own).to(self.feed.device)
        return _Problem(
            self, model, RUNNERS[self.prepared.per](recipe, model, self.feed, self._labels)
        )

    def error(self, answers: Tensor) -> float:
        """On validation."""
        return self.objective.error(answers, self.truth[self.rows["validation"]])

    def scores(self, answers: Tensor, part: str) -> Scores:
        truth: np.ndarray = self.prepared.truth[self.prepared.split[part]]
        predicted: Sequence[np.ndarray] = self.objective.per_target(answers)
        return target_scores(self.prepared.targets, predicted, truth)


class _Problem:
    def __init__(self, task: Labelled, model: nn.Module, runner: OnNodes | OnGraphs) -> None:
        self.task, self.model, self.runner = task, model, runner

    def losses(self) -> Iterator[Tensor]:
        """One for each step of an epoch."""
        for outputs, rows, side_loss in self.runner.steps(self.task.rows["train"]):
            yield self.task.objective.loss(outputs, self.task.truth[rows]) + side_loss

    def evaluate(self, part: str) -> tuple[Tensor, float]:
        """The answers, and their loss."""
        rows, objective = self.task.rows[part], self.task.objective
        outputs = self.runner.outputs(rows)
        return objective.answers(outputs), float(objective.loss(outputs, self.task.truth[rows]))
