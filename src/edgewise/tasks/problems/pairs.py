"""Telling linked pairs from others: link prediction, and embeddings without labels."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from edgewise.data.links import pair_keys
from edgewise.data.preparation import Prepared
from edgewise.data.splits import generator
from edgewise.graph.transfer import sent
from edgewise.tasks import member, workers
from edgewise.tasks.feed import Feed
from edgewise.tasks.metrics import Scores, ranking_scores
from edgewise.tasks.problems.neighbours import FEATURES, Neighbours
from edgewise.tasks.problems.pair_model import NEGATIVES, PairModel
from edgewise.tasks.recipes import Recipe
from edgewise.tasks.runners import OnSamples, runner_for
from edgewise.tasks.sampled_feed import Request

MOST_PAIRS = 50_000  # linked ones, in an epoch
_VIEWS, _DRAWS, _WALK_LENGTH = 6, 4, 5


class _Examples(NamedTuple):
    pairs: np.ndarray
    features: Tensor
    truth: Tensor

    @staticmethod
    def of(neighbours: Neighbours | None, linked: np.ndarray, unlinked: np.ndarray) -> "_Examples":
        pairs = np.concatenate([linked, unlinked])
        features = neighbours.of_pairs(pairs) if neighbours else torch.zeros(len(pairs), FEATURES)
        return _Examples(pairs, features, (torch.arange(len(pairs)) < len(linked)).float())

    def take(self, rows: np.ndarray) -> "_Examples":
        return _Examples(self.pairs[rows], self.features[rows], self.truth[rows])

    def own_part(self) -> tuple["_Examples", float]:
        """This worker's, and the weight of their loss."""
        rows, count = workers.shares(torch.arange(len(self.pairs)))[workers.rank()], len(self.pairs)
        return self.take(rows.numpy()), 1 if len(rows) == count else workers.count() * len(
            rows
        ) / count

    def compact(self) -> tuple[Tensor, "_Examples"]:
        """The nodes in these pairs, and the pairs as places among those."""
        nodes, places = np.unique(self.pairs, return_inverse=True)
        return torch.from_numpy(nodes).long(), self._replace(pairs=places.reshape(-1, 2))


class Pairs:
    """All that the models of one search share. `problem` gives one model's part."""

    def __init__(self, prepared: Prepared, feed: Feed, task: str, width: int, seed: int) -> None:
        assert prepared.links is not None
        self.prepared, self.links, self.feed = prepared, prepared.links, feed
        self.task, self.out_dim, self._seed, self.averages = task, width, seed, task == "links"
        self.neighbours = Neighbours(self.links.messages)
        self.parts = {
            part: _Examples.of(self.neighbours, linked, self.links.unlinked[part])
            for part, linked in self.links.linked.items()
        }

    @cached_property
    def views(self) -> list[tuple[Feed, list[_Examples]]]:
        """Copies of the training graph, each with some links hidden, which it learns to find.

        A model that saw the links that it is asked about would learn nothing about new ones.
        """
        data, chance, views = self.links.messages, generator(self._seed + 1), []
        distinct, pair = np.unique(pair_keys(data.pairs, data.nodes.rows), return_inverse=True)
        ranks = chance.permutation(len(distinct))[pair]
        is_open = (data.pairs[:, 0] != data.pairs[:, 1]) & (ranks < _VIEWS * MOST_PAIRS)
        # No copy hides more than a sixth. Of a large graph, one copy hides enough.
        count = min(_VIEWS, math.ceil(_VIEWS**2 * MOST_PAIRS / len(distinct)))
        for view in range(count):
            is_hidden = is_open & (ranks % count == view)
            rest, linked = data.with_edges(np.flatnonzero(~is_hidden)), data.pairs[is_hidden]
            if len(linked):
                feed, neighbours = self.feed.on(rest, 1 - is_open.mean() / count), Neighbours(rest)
                # Several draws of unlinked pairs, so that none is learnt by heart.
                drawn = (self.links.for_training.draw(len(linked), chance) for _ in range(_DRAWS))
                views.append((feed, [_Examples.of(neighbours, linked, others) for others in drawn]))
        return views

    def epoch(self, chance: np.random.Generator) -> tuple[Feed, _Examples]:
        """A graph, and shuffled pairs to train on.

        For embeddings they are GraphSAGE's: near on short walks, or drawn by degree to the ¾.
        """
        if self.task == "links":
            feed, draws = self.views[chance.integers(len(self.views))]
            examples = draws[chance.integers(len(draws))]
            return feed, examples.take(chance.permutation(len(examples.pairs))[: 2 * MOST_PAIRS])
        (connected, odds), count = self._walk_odds, self.epoch_size
        starts = chance.choice(connected, count)
        ends = self.neighbours.walk(starts, chance.integers(1, _WALK_LENGTH + 1, count), chance)
        others = np.searchsorted(odds, chance.random(NEGATIVES * count) * odds[-1])
        near, far = np.stack([starts, ends], 1), np.stack([starts.repeat(NEGATIVES), others], 1)
        # Each start stays beside its far pairs, so that a batch needs fewer nodes.
        order = np.column_stack([np.arange(count), count + np.arange(len(far)).reshape(count, -1)])
        return self.feed, _Examples.of(None, near, far).take(order.ravel())

    @cached_property
    def _walk_odds(self) -> tuple[np.ndarray, np.ndarray]:
        return np.flatnonzero(self.neighbours.degrees), np.cumsum(self.neighbours.degrees**0.75)

    @property
    def epoch_size(self) -> int:
        return min(
            MOST_PAIRS,
            1 + len(self.prepared.split["train"]) // _VIEWS
            if self.averages
            else 4 * len(self._walk_odds[0]),
        )

    def problem(self, recipe: Recipe, own: member.OwnModel | None) -> "_Problem":
        return _Problem(self, recipe, PairModel(recipe, own, self.task).to(self.feed.device))

    def error(self, answers: Tensor) -> float:
        """On validation."""
        is_finite = bool(answers.isfinite().all())
        return 1 - self.scores(answers, "validation")["roc_auc"] if is_finite else np.nan

    def scores(self, answers: Tensor, part: str) -> Scores:
        return ranking_scores(self.parts[part].truth.numpy() > 0, answers.cpu().numpy())


class _Problem:
    def __init__(self, task: Pairs, recipe: Recipe, model: PairModel) -> None:
        self.task, self.recipe, self.model = task, recipe, model
        self.runner = runner_for("edge", recipe, model.encoder, task.feed)

    def _scored(self, z: Tensor, examples: _Examples) -> tuple[Tensor, Tensor]:
        logits = self.model(z, self.task.feed.data.directed).logits(
            examples.pairs, examples.features
        )
        return logits, binary_cross_entropy_with_logits(logits, sent(examples.truth, logits.device))

    def _loss(self, run: Callable[[], Tensor], examples: _Examples, weight: float) -> Tensor:
        return weight * self._scored(run(), examples)[1]

    def steps(self) -> Iterator[Callable[[], Tensor]]:
        chance = generator(int(torch.randint(2**62, ())))
        feed, examples = self.task.epoch(chance)
        runner = runner_for("edge", self.recipe, self.model.encoder, feed)
        if not isinstance(runner, OnSamples):
            yield partial(self._loss, runner.everything, *examples.own_part())
            return
        count = math.ceil(self.task.epoch_size / self.recipe.batch_size)
        requests, losses = [], []
        for rows in np.array_split(np.arange(len(examples.pairs)), min(count, len(examples.pairs))):
            own, weight = examples.take(rows).own_part()
            nodes, own = own.compact()
            requests.append(Request(nodes, [], int(chance.integers(2**62))))
            losses.append(partial(self._loss, examples=own, weight=weight))
        yield from (
            partial(loss, run) for loss, run in zip(losses, runner.runs(requests), strict=True)
        )

    def evaluate(self, part: str) -> tuple[Tensor, float]:
        nodes, examples = self.task.parts[part].compact()
        logits, loss = self._scored(self.runner.outputs(nodes.to(self.task.feed.home)), examples)
        return logits, float(loss)
