"""Telling linked pairs from others: link prediction, and embeddings without labels."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid, normalize, softplus

from edgewise import ops
from edgewise.data.links import pair_keys
from edgewise.data.preparation import Prepared
from edgewise.data.splits import generator
from edgewise.graph import Graph
from edgewise.tasks import member
from edgewise.tasks.feed import Feed
from edgewise.tasks.metrics import Scores, ranking_scores
from edgewise.tasks.problems.neighbours import FEATURES, Neighbours
from edgewise.tasks.recipes import Recipe

_VIEWS, _MOST_PAIRS, _DRAWS = 6, 50_000, 4
_WALK_LENGTH, _NEGATIVES, _SHARPNESS = 5, 5, 5.0


class Factors(NamedTuple):
    """A pair's logit is left[u] · right[v], plus `weights` · its common-neighbour features."""

    left: Tensor
    right: Tensor
    weights: Tensor  # none is negative

    def dots(self, sources: np.ndarray, targets: np.ndarray) -> Tensor:
        pairs = Graph(sources, targets, len(self.left)).to(self.left.device)
        return ops.edge_dot(pairs, self.left, self.right)

    def logits(self, pairs: np.ndarray, features: Tensor) -> Tensor:
        return self.dots(*pairs.T) + features.to(self.left.device) @ self.weights

    @staticmethod
    def mean(many: list["Factors"]) -> "Factors":
        left, right, weights = zip(*many, strict=True)
        return Factors(
            torch.cat(left, 1) / len(many), torch.cat(right, 1), torch.stack(weights).mean(0)
        )


class PairModel(nn.Module):
    """A model that gives a vector for each node, and what turns two of those into a logit."""

    def __init__(self, recipe: Recipe, own: member.OwnModel | None, task: str) -> None:
        super().__init__()
        self.recipe, self.task, self.encoder = recipe, task, member.build(recipe, "edge", own)
        self.bias = nn.Parameter(torch.zeros(1))
        self.weights = nn.Parameter(torch.zeros(FEATURES))

    def vectors(self, feed: Feed) -> Tensor:
        given = member.arguments(self.recipe, self.encoder, feed)
        z = member.bound(self.recipe, self.encoder, given, "edge")()
        return normalize(z, dim=1) if self.task == "embeddings" else z

    def forward(self, feed: Feed) -> Factors:
        z = self.vectors(feed)
        if self.task == "embeddings":
            return Factors(z * _SHARPNESS, z, 0 * self.weights.detach())
        # With directions, half of a vector is for sending and half for receiving. The first
        # number of each is the node's own readiness to link.
        half, ones = z.shape[1] // 2, z.new_ones(len(z), 1)
        sends, receives = (z[:, :half], z[:, -half:]) if feed.inputs.data.directed else (z, z)
        left = torch.cat([sends[:, 1:] / z.shape[1] ** 0.5, sends[:, :1] + self.bias, ones], 1)
        right = torch.cat([receives[:, 1:], ones, receives[:, :1] + self.bias], 1)
        return Factors(left, right, softplus(self.weights) * ("neighbours" in self.recipe.extras))


class _Examples(NamedTuple):
    feed: Feed
    pairs: np.ndarray
    features: Tensor
    truth: Tensor

    @staticmethod
    def of(
        feed: Feed, neighbours: Neighbours, linked: np.ndarray, unlinked: np.ndarray
    ) -> "_Examples":
        pairs = np.concatenate([linked, unlinked])
        truth = torch.arange(len(pairs), device=feed.device) < len(linked)
        return _Examples(feed, pairs, neighbours.of_pairs(pairs), truth.float())


class Pairs:
    """All that the models of one search share. `problem` gives one model's part."""

    def __init__(
        self, prepared: Prepared, device: torch.device, task: str, width: int, seed: int
    ) -> None:
        assert prepared.links is not None
        self.prepared, self.links = prepared, prepared.links
        share = len(prepared.split["train"]) / sum(map(len, prepared.split.values()))
        self.feed = Feed(prepared.inputs, device, share)
        self.task, self.out_dim, self._seed, self.averages = task, width, seed, task == "links"
        self.neighbours = Neighbours(self.links.messages)
        self.parts = {
            part: _Examples.of(self.feed, self.neighbours, linked, self.links.unlinked[part])
            for part, linked in self.links.linked.items()
        }

    @cached_property
    def views(self) -> list[list[_Examples]]:
        """Copies of the training graph, each with some links hidden, which it learns to find.

        A model that saw the links that it is asked about would learn nothing about new ones.
        """
        data, chance, views = self.links.messages, generator(self._seed + 1), []
        distinct, pair = np.unique(pair_keys(data.pairs, data.nodes.rows), return_inverse=True)
        ranks = chance.permutation(len(distinct))[pair]
        is_open = (data.pairs[:, 0] != data.pairs[:, 1]) & (ranks < _VIEWS * _MOST_PAIRS)
        for view in range(_VIEWS):
            is_hidden = is_open & (ranks % _VIEWS == view)
            rest, linked = data.with_edges(np.flatnonzero(~is_hidden)), data.pairs[is_hidden]
            if len(linked):
                share = self.feed.share * (1 - 1 / _VIEWS * is_open.mean())
                feed = Feed(self.prepared.inputs.on(rest), self.feed.device, share)
                # Several draws of unlinked pairs, so that none is learnt by heart.
                drawn = (self.links.for_training.draw(len(linked), chance) for _ in range(_DRAWS))
                neighbours = Neighbours(rest)
                views.append([_Examples.of(feed, neighbours, linked, others) for others in drawn])
        return views

    def problem(self, recipe: Recipe, own: member.OwnModel | None) -> "_Problem":
        return _Problem(self, PairModel(recipe, own, self.task).to(self.feed.device))

    def error(self, answers: Tensor) -> float:
        """On validation."""
        is_finite = bool(answers.isfinite().all())
        return 1 - self.scores(answers, "validation")["roc_auc"] if is_finite else np.nan

    def scores(self, answers: Tensor, part: str) -> Scores:
        return ranking_scores(self.parts[part].truth.cpu().numpy() > 0, answers.cpu().numpy())


class _Problem:
    def __init__(self, task: Pairs, model: PairModel) -> None:
        self.task, self.model = task, model

    def _logits(self, examples: _Examples) -> tuple[Tensor, Tensor]:
        logits = self.model(examples.feed).logits(examples.pairs, examples.features)
        return logits, binary_cross_entropy_with_logits(logits, examples.truth)

    def losses(self) -> Iterator[Tensor]:
        if self.task.task == "embeddings":
            yield self._walk_loss()
        else:
            draws = self.task.views[torch.randint(len(self.task.views), ())]
            yield self._logits(draws[torch.randint(len(draws), ())])[1]

    def _walk_loss(self) -> Tensor:
        """GraphSAGE's: near on short walks, and far from nodes drawn by their degree to the ¾."""
        neighbours, factors = self.task.neighbours, self.model(self.task.feed)
        linked = np.flatnonzero(neighbours.degrees)
        count = min(4 * len(linked), _MOST_PAIRS)
        starts = linked[torch.randint(len(linked), (count,)).numpy()]
        ends = neighbours.walk(starts, torch.randint(1, _WALK_LENGTH + 1, (count,)).numpy())
        odds = np.cumsum(neighbours.degrees**0.75)
        others = np.searchsorted(
            odds, torch.rand(_NEGATIVES * count, dtype=torch.float64).numpy() * odds[-1]
        )
        near, far = factors.dots(starts, ends), factors.dots(starts.repeat(_NEGATIVES), others)
        # The odds against a pair's being near, which unit vectors have no room for.
        offset = np.log(_NEGATIVES)
        return -logsigmoid(near - offset).mean() - _NEGATIVES * logsigmoid(offset - far).mean()

    def evaluate(self, part: str) -> tuple[Tensor, float]:
        logits, loss = self._logits(self.task.parts[part])
        return logits, float(loss)
