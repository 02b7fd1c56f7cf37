"""What came of a search: the model to keep, its scores, and their summary in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise.data import Data
from edgewise.data.kinds import column_lines
from edgewise.data.preparation import Prepared
from edgewise.tasks.candidates import NO_EDGES
from edgewise.tasks.known_labels import KnownLabels
from edgewise.tasks.metrics import Scores, in_words
from edgewise.tasks.predictions import Predictions
from edgewise.tasks.problems.labelled import Labelled
from edgewise.tasks.search import Choice
from edgewise.tasks.trained import Trained
from edgewise.tasks.training import Task, Trial


@dataclass(frozen=True, eq=False)
class Outcome:
    data: Data
    kind: str  # "classification", "regression", "links" or "embeddings"
    task: Task
    choice: Choice

    @cached_property
    def answers(self) -> dict[str, Tensor]:
        """Of the chosen models, for each part of the split."""
        for trial in self.choice.chosen:
            trial.problem.runner.settle()
        return {
            part: torch.stack([trial.evaluate(part)[0] for trial in self.choice.chosen]).mean(0)
            for part in self.task.prepared.split
        }

    def scores(self) -> dict[str, Scores]:
        return {part: self.task.scores(answers, part) for part, answers in self.answers.items()}

    def candidates(self) -> list[dict[str, Any]]:
        """Best first. They are scored on validation only."""

        def entry(trial: Trial) -> dict[str, Any]:
            answers, best = self.choice.answers[trial.recipe.name], trial.best()
            return {
                "name": trial.recipe.name,
                "chosen": trial in self.choice.chosen,
                "epochs": trial.epoch,
                "best_epoch": best and best.epoch,
                "error": self.task.error(answers),
                "validation": self.task.scores(answers, "validation"),
            }

        return sorted(map(entry, self.choice.trials), key=lambda each: each["error"])

    def trained(self, missing: list[str]) -> Trained:
        task, prepared, choice, known = self.task, self.task.prepared, self.choice, None
        reads_labels = any("labels" in trial.recipe.extras for trial in choice.chosen)
        fallback = choice.without_labels if reads_labels else choice.chosen
        kept = list(dict.fromkeys([*choice.chosen, *fallback]))
        if reads_labels and isinstance(task, Labelled):
            known = KnownLabels.of(
                prepared.inputs, prepared.split["train"], task.truth(task.rows["train"])
            )
        has_commas = any(
            getattr(e, "has_decimal_comma", False) for e in prepared.encoding.encoders.values()
        )
        return Trained(
            task=self.kind,
            per=prepared.per,
            directed=self.data.directed,
            is_chemical=self.data.smiles is not None,
            roles=self.data.roles | ({"decimal": ","} if has_commas else {}),
            missing=missing,
            chosen=[*map(kept.index, choice.chosen)],
            without_labels=[*map(kept.index, fallback)],
            targets=prepared.targets,
            encoding=prepared.encoding,
            recipes=[trial.recipe for trial in kept],
            models=[trial.model for trial in kept],
            known=known,
        )

    def split_table(self) -> Predictions:
        prepared = self.task.prepared
        parts = np.full(self.data.tables[prepared.per].rows, None)
        for part, rows in prepared.split.items():
            parts[rows] = part
        if prepared.per != "edge":
            return Predictions.of(self.data.ids(prepared.per), [("split", parts)])
        held_out = np.sort(
            np.concatenate([rows for part, rows in prepared.split.items() if part != "train"])
        )
        return Predictions.of(
            self.data.ends(self.data.pairs[held_out]), [("split", parts[held_out])]
        )


def plan_lines(data: Data, prepared: Prepared, kind: str) -> Iterator[str]:
    yield str(data)
    yield from data.notes
    yield from column_lines(prepared.encoding.remarks)
    yield f"Task: {task_name(prepared.per, kind)}"
    for target, values in zip(prepared.targets, prepared.truth.T, strict=True):
        gaps = int(np.isnan(values).sum())
        yield f"  target {target}" + (f"; {gaps:,} rows have no label" if gaps else "")
    sizes = ", ".join(f"{len(rows):,} {part}" for part, rows in prepared.split.items())
    yield f"Split {prepared.how_split}: {sizes}"


def task_name(per: str, kind: str) -> str:
    return {"links": "link prediction", "embeddings": "node embeddings"}.get(kind, f"{per} {kind}")


def verdict(metrics: dict[str, Any]) -> str | None:
    """Whether the graph helps."""
    baseline = next((each for each in metrics["candidates"] if each["name"] == NO_EDGES), None)
    if baseline is None or len(metrics["candidates"]) == 1:
        return None
    best = min(each["error"] for each in metrics["candidates"] if each is not baseline)
    if best >= baseline["error"]:
        return (
            "The edges did not help: no model that reads them beat the one without, on validation."
        )
    return (
        f"With the edges, the best model's validation error is {1 - best / baseline['error']:.0%} "
        "lower than without."
    )


def result_lines(metrics: dict[str, Any]) -> Iterator[str]:
    candidates = metrics["candidates"]
    if len(candidates) == 1:
        yield (
            f"Trained {metrics['model']} for {metrics['epochs']} epochs, "
            f"and kept epoch {metrics['best_epoch']}."
        )
    else:
        yield "Candidates by validation error, least first (* is chosen; several are averaged):"
        width = max(len(each["name"]) for each in candidates)
        for each in candidates:
            mark = "*" if each["chosen"] else " "
            yield (
                f"{mark} {each['name']:{width}}  {in_words(each['validation'])}, "
                f"after {each['epochs']} epochs"
            )
    yield from filter(None, [verdict(metrics)])
    for part in ("validation", "test"):
        if part in metrics:
            yield f"{part.capitalize()}: {in_words(metrics[part])}"
    if folds := metrics.get("cross_validation"):
        yield (
            f"Test, as the mean of {len(folds['folds'])} folds: "
            f"{in_words(folds['mean'])} (deviation: {in_words(folds['deviation'])})"
        )
