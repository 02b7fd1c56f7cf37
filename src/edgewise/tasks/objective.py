"""Losses for any mix of targets with gaps. A model's outputs lie side by side, target by target."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from edgewise.data.targets import Target


class Objective:
    def __init__(self, targets: Sequence[Target]) -> None:
        self.targets = targets
        self.width = sum(target.width for target in targets)
        # Neighbouring targets of one width are computed together.
        self._runs = [(width, len(list(run))) for width, run in groupby(t.width for t in targets)]

    def truth(self, values: np.ndarray) -> Tensor:
        """Standardised."""
        centers, scales = zip(
            *((target.center, target.scale) for target in self.targets), strict=True
        )
        return torch.from_numpy((values - centers) / scales).float()

    def _outputs(self, outputs: Tensor) -> Iterator[Tensor]:
        """[rows, targets, width] for each run."""
        parts = (
            outputs.split([width * count for width, count in self._runs], 1)
            if len(self._runs) > 1
            else [outputs]
        )
        return (
            part.unflatten(1, (-1, width))
            for part, (width, _) in zip(parts, self._runs, strict=True)
        )

    def _truths(self, truth: Tensor) -> Sequence[Tensor]:
        return truth.split([count for _, count in self._runs], 1)

    def loss(self, outputs: Tensor, truth: Tensor) -> Tensor:
        """Cross-entropy or squared error, as a mean over the cells that have a label."""
        total = []
        for part, wanted in zip(self._outputs(outputs), self._truths(truth), strict=True):
            if part.shape[2] == 1:
                total.append(
                    ((part[..., 0] - wanted.nan_to_num()) * ~wanted.isnan()).square().sum()
                )
            else:
                classes = wanted.nan_to_num(-1).long().flatten()
                total.append(
                    cross_entropy(part.flatten(0, 1), classes, ignore_index=-1, reduction="sum")
                )
        return sum(total[1:], total[0]) / (~truth.isnan()).sum().clamp(min=1)

    def answers(self, outputs: Tensor) -> Tensor:
        """Probabilities, or standardised numbers."""
        parts = (part if part.shape[2] == 1 else part.softmax(2) for part in self._outputs(outputs))
        return torch.cat([part.flatten(1) for part in parts], dim=1)

    def perfect(self, truth: Tensor) -> Tensor:
        """The answers that would be right, with NaN where there is no label."""
        parts = []
        for (width, _), wanted in zip(self._runs, self._truths(truth), strict=True):
            right = wanted[..., None] if width == 1 else one_hot(wanted.nan_to_num().long(), width)
            parts.append((right + 0 * wanted[..., None]).flatten(1))
        return torch.cat(parts, dim=1)

    def error(self, answers: Tensor, truth: Tensor) -> float:
        """Squared error, which for classes is the Brier score."""
        right = self.perfect(truth)
        return float((answers - right)[~right.isnan()].square().sum() / (~truth.isnan()).sum())

    def per_target(self, answers: Tensor) -> list[np.ndarray]:
        """[rows, classes] of probabilities, or [rows] of numbers in their own units."""
        parts = (part.numpy() for part in answers.cpu().split([t.width for t in self.targets], 1))
        return [
            part if target.classes else part[:, 0].astype(float) * target.scale + target.center
            for target, part in zip(self.targets, parts, strict=True)
        ]
