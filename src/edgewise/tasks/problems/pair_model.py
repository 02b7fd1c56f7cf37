"""From a vector for each node to a logit for each pair."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad, softplus

from edgewise import ops
from edgewise.graph import Graph
from edgewise.graph.transfer import send
from edgewise.tasks import member
from edgewise.tasks.problems.neighbours import FEATURES
from edgewise.tasks.recipes import Recipe

NEGATIVES = 5  # for each pair that is near on a walk
_SHARPNESS = 5.0


class Factors(NamedTuple):
    """A pair's logit is left[u] · right[v], plus `weights` · its common-neighbour features."""

    left: Tensor
    right: Tensor
    weights: Tensor  # none is negative

    def logits(self, pairs: np.ndarray, features: Tensor) -> Tensor:
        device = self.left.device
        graph = send(Graph(pairs[:, 0], pairs[:, 1], len(self.left)), device)
        return ops.edge_dot(graph, self.left, self.right) + send(features, device) @ self.weights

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

    def vectors(self, z: Tensor) -> Tensor:
        return normalize(z) if self.task == "embeddings" else z

    def forward(self, z: Tensor, directed: bool) -> Factors:
        """From the encoder's outputs."""
        z, bias, weights = self.vectors(z), self.bias.to(z.device), self.weights.to(z.device)
        if self.task == "embeddings":
            # The last column holds the odds against being near, which unit vectors cannot.
            left = pad(z * _SHARPNESS, (0, 1), value=-math.log(NEGATIVES))
            return Factors(left, pad(z, (0, 1), value=1.0), 0 * weights.detach())
        # With directions, half of a vector is for sending and half for receiving. The first
        # number of each is the node's own readiness to link.
        half, ones = z.shape[1] // 2, z.new_ones(len(z), 1)
        sends, receives = (z[:, :half], z[:, -half:]) if directed else (z, z)
        left = torch.cat([sends[:, 1:] / z.shape[1] ** 0.5, sends[:, :1] + bias, ones], 1)
        right = torch.cat([receives[:, 1:], ones, receives[:, :1] + bias], 1)
        return Factors(left, right, softplus(weights) * ("neighbours" in self.recipe.extras))
