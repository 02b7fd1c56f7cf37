"""Racing the candidates, and choosing among them on validation."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from edgewise.tasks.candidates import NO_EDGES
from edgewise.tasks.training import Task, Trial

_ROUNDS = 0.25, 0.5, 1.0  # of each recipe's epochs
_CLOSE = 1.1  # an error within this factor of the best earns another round


class Choice(NamedTuple):
    trials: list[Trial]  # all that gave a finite result, rewound to their best epochs
    answers: dict[str, Tensor]  # on validation, by name
    chosen: list[Trial]  # their answers are averaged
    without_labels: list[Trial]  # the same for a graph of which no label is known


def search(
    task: Task, trials: Sequence[Trial], finalists: int, after_check: Callable[[Trial], None]
) -> Choice:
    """Decisions rest on the epochs up to each round, so restored trials meet the same ones."""
    racing = list(trials)
    for number, share in enumerate(_ROUNDS if len(trials) > 1 else [1.0]):
        errors = {}
        for trial in racing:
            # The baseline runs to its end, so that the comparison with it is fair.
            until = math.ceil(trial.recipe.epochs * (1 if trial.recipe.name == NO_EDGES else share))
            trial.run(until, after_check)
            best = trial.best(until)
            if best and trial.recipe.name != NO_EDGES:
                errors[trial] = best.error
        ranked = sorted(errors, key=errors.__getitem__)
        close = [trial for trial in ranked if errors[trial] <= _CLOSE * errors[ranked[0]]]
        racing = ranked[: max(2, len(close))][: finalists + (finalists + 1) // 2 * (number == 0)]
        # A new graph comes without labels, so a model that needs none always goes on.
        racing += [t for t in ranked if not _reads_labels(t)][: all(map(_reads_labels, racing))]

    finite = [trial for trial in trials if trial.best()]
    if not finite:
        raise ValueError("training failed: the validation loss was never finite")
    for trial in finite:
        trial.rewind()
    answers = {trial.recipe.name: trial.evaluate("validation")[0] for trial in finite}
    plain = [trial for trial in finite if not _reads_labels(trial)]
    return Choice(
        finite, answers, *(_best_average(task, each, answers) for each in (finite, plain))
    )


def _reads_labels(trial: Trial) -> bool:
    return "labels" in trial.recipe.extras


def _best_average(task: Task, trials: list[Trial], answers: dict[str, Tensor]) -> list[Trial]:
    """The best, and then whichever most lowers the average's error (Caruana et al. 2004)."""

    def error(team: list[Trial]) -> float:
        return task.error(torch.stack([answers[trial.recipe.name] for trial in team]).mean(0))

    team: list[Trial] = []
    while len(team) < (len(trials) if task.averages else min(1, len(trials))):
        larger = min(([*team, trial] for trial in trials if trial not in team), key=error)
        if team and error(larger) >= error(team):
            break
        team = larger
    return team
