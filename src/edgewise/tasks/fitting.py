"""`ew.fit`."""

import copy
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np
import torch

from edgewise import _terminal
from edgewise.data import Data
from edgewise.data.preparation import ColumnPlan, prepare_labels, prepare_links
from edgewise.data.split_plan import SplitPlan
from edgewise.tasks import candidates, member, workers
from edgewise.tasks.checkpoint import Checkpoint
from edgewise.tasks.devices import choose_device
from edgewise.tasks.member import OwnModel
from edgewise.tasks.metrics import summarised
from edgewise.tasks.outcome import Outcome, plan_lines, result_lines
from edgewise.tasks.predictor import Predictor
from edgewise.tasks.problems.labelled import Labelled
from edgewise.tasks.problems.pairs import Pairs
from edgewise.tasks.recipes import FINALISTS, MODELS, TASKS, Recipe, one_of
from edgewise.tasks.run_folder import RunFolder
from edgewise.tasks.sampled_feed import SampledFeed
from edgewise.tasks.scale import Scale
from edgewise.tasks.search import search
from edgewise.tasks.storage import FORMAT_VERSION
from edgewise.tasks.training import Task, Trial

Names = str | Sequence[str] | None


def fit(
    data: Data,
    target: Names = None,
    *,
    task: str | None = None,
    model: str | OwnModel | None = None,
    effort: str = "normal",
    features: Names = None,
    ignore: Names = None,
    categorical: Names = None,
    missing: Names = None,
    split: str | Mapping[str, Any] | None = None,
    time: str | None = None,
    shares: Sequence[float] | None = None,
    folds: int | None = None,
    dimensions: int = 64,
    epochs: int | None = None,
    sample: bool | None = None,
    fanouts: Sequence[int] | None = None,
    batch_size: int | None = None,
    shard: bool | None = None,
    seed: int = 0,
    device: str | torch.device | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    resume: bool = False,
    quiet: bool = False,
) -> Predictor:
    """Train on what `ew.read` gave, choose on validation, and score on the test rows.

    Args:
        target: one or more columns of the nodes, or of the graphs.
        task: "classification" or "regression", which by default follow from the target; or
            "links" or "embeddings", which have none.
        model: a layer's name; a module, called as `module(graph, x)` and trained in place; or a
            function that makes one from `in_dim` and `out_dim`. By default several are tried.
        effort: "low", "normal" or "high": how many are tried.
        features: use only these columns of their tables.
        ignore, categorical: columns to leave out, and columns whose numbers are codes.
        missing: words or numbers that stand for a gap in any column. An empty one keeps N/A and
            the like as classes of a target.
        split: "random", "scaffold", a column of train, validation and test, or a dict of those
            parts' rows. By default a published split, a column named "split", or "random".
        time: a column of dates or numbers. The oldest rows train and the newest test.
        shares: of training, validation and test.
        folds: cross-validate. The predictor is the first fold's.
        dimensions: of embeddings, and of the vectors behind links.
        epochs: the most for each model.
        sample: train on sampled neighbours, or on the whole graph. By default, by what fits.
        fanouts: how many neighbours a node keeps in each layer, from the targets outward.
        batch_size: the nodes, links or graphs in one step, over all workers.
        shard: each worker holds a part of the features. By default, if they are large.
        out: a run folder to write, which holds a checkpoint meanwhile.
        overwrite: replace a run in `out`.
        resume: go on from the checkpoint in `out`.
        quiet: print nothing.
    """
    if not isinstance(data, Data):
        raise TypeError(f"fit takes what ew.read gives, not a {type(data).__name__}")
    if resume and out is None:
        raise ValueError("resume needs the run's folder, as out=")
    if dimensions < 4 or (epochs is not None and epochs < 1):
        raise ValueError("there must be at least 4 dimensions and 1 epoch")
    columns = ColumnPlan(
        _listed(target),
        _listed(features),
        _listed(ignore),
        _listed(categorical),
        "" not in _listed(missing),
    )
    job = _Job(
        data if missing is None else data.without(_listed(missing)),
        _listed(missing),
        columns,
        task and one_of("task", task, TASKS),
        one_of("model", model, MODELS) if isinstance(model, str) else model,
        one_of("effort", effort, FINALISTS),
        dimensions,
        epochs,
        Scale(sample, fanouts, batch_size, shard),
        seed,
        choose_device(device),
        quiet,
    )
    plan = SplitPlan(split, time, shares, folds, seed=seed)
    with workers.joined(), ExitStack() as stack:
        if job.device.type == "cuda":  # NCCL works on the current one
            stack.enter_context(torch.cuda.device(job.device))
        resume = workers.is_restart() or resume
        run = None if out is None else workers.by_first(lambda: RunFolder(out, overwrite, resume))
        if run is not None and workers.rank() == 0:
            stack.enter_context(run.claimed())
        predictor = job.run(plan, Checkpoint(run.checkpoint if run else None, resume))
        if workers.count() > 1:
            predictor.report()  # now, while the others can still send their features
        if run is not None and workers.rank() == 0:
            predictor.publish(run)
            job.say(f"Wrote the model, its predictions and report.html to {run.path}")
    return predictor


def _listed(names: Any) -> list[str]:
    if names is None:
        return []
    return [str(names)] if isinstance(names, str | Number) else [*map(str, names)]


@dataclass(frozen=True)
class _Job:
    data: Data
    missing: list[str]
    columns: ColumnPlan
    kind: str | None
    model: str | OwnModel | None
    effort: str
    dimensions: int
    epochs: int | None
    scale: Scale
    seed: int
    device: torch.device
    quiet: bool

    def say(self, *lines: str) -> None:
        _terminal.say(*() if self.quiet or workers.rank() else lines)

    def run(self, plan: SplitPlan, checkpoint: Checkpoint) -> Predictor:
        start, scores = time.perf_counter(), checkpoint.finished_folds
        # The first fold goes last, because its model is the one to keep.
        last = (plan.folds or 1) - 1 - len(scores)
        for fold in range(last, -1, -1):
            is_spare = fold > 0 and isinstance(self.model, torch.nn.Module)
            job = replace(self, model=copy.deepcopy(self.model)) if is_spare else self
            outcome = job._search(replace(plan, fold=fold), checkpoint, is_first=fold == last)
            parts = outcome.scores()
            scores += [parts["test"]] if plan.folds else []
        ranked = outcome.candidates()
        best = next(each for each in ranked if each["chosen"])
        metrics = {
            "format_version": FORMAT_VERSION,
            "dataset": self.data.name,
            "task": outcome.kind,
            "model": " and ".join(each["name"] for each in ranked if each["chosen"]),
            "seed": self.seed,
            "device": str(self.device),
            "sampled": isinstance(outcome.task.feed, SampledFeed),
            "workers": workers.count(),
            "epochs": best["epochs"],
            "best_epoch": best["best_epoch"],
            **parts,
            "candidates": ranked,
        }
        if plan.folds:
            summary = {"mean": summarised(scores), "deviation": summarised(scores, np.std)}
            metrics["cross_validation"] = summary | {"folds": scores[::-1]}
        self.say(
            *result_lines(metrics),
            f"This took {time.perf_counter() - start:.0f} s on {self.device}.",
        )
        return Predictor(outcome.trained(self.missing), metrics, self.device, outcome)

    def _task(self, plan: SplitPlan, was_sampled: bool | None) -> tuple[str, Task, list[str]]:
        """With its kind, and what to say of it."""
        is_pairs = self.kind in ("links", "embeddings")
        if is_pairs and self.columns.targets:
            raise ValueError(f"the task {self.kind!r} has no --target")
        if is_pairs:
            prepared = prepare_links(self.data, self.columns, plan)
            share = len(prepared.split["train"]) / sum(map(len, prepared.split.values()))
        else:
            prepared, share = prepare_labels(self.data, self.kind, self.columns, plan), 1.0
        layer = self.model if isinstance(self.model, str) else None
        obstacle = member.obstacle_to_sampling(
            "own" if self.model and not layer else "stack", layer
        )
        is_settled = was_sampled is None or self.scale.sample is not None or self.scale.fanouts
        scale = self.scale if is_settled else replace(self.scale, sample=was_sampled)
        feed, lines = scale.feed(prepared.inputs, prepared.per, self.device, obstacle, share)
        if is_pairs and self.kind:
            return self.kind, Pairs(prepared, feed, self.kind, self.dimensions, self.seed), lines
        kinds = sorted({"classification" if t.classes else "regression" for t in prepared.targets})
        return " and ".join(kinds), Labelled(prepared, feed), lines

    def _recipes(self, task: Task) -> list[Recipe]:
        if self.model is None:
            recipes = candidates.searched(task, self.effort)
        else:
            recipes = [
                candidates.named(task, self.model)
                if isinstance(self.model, str)
                else candidates.own(task)
            ]
        recipes = [candidates.scaled(task, recipe, self.scale) for recipe in recipes]
        return [replace(recipe, epochs=self.epochs or recipe.epochs) for recipe in recipes]

    def _search(self, plan: SplitPlan, checkpoint: Checkpoint, is_first: bool) -> Outcome:
        kind, task, how = self._task(plan, checkpoint.was_sampled)
        own = None if isinstance(self.model, str) else self.model
        trials = [
            Trial(task, recipe, self.seed + n, own) for n, recipe in enumerate(self._recipes(task))
        ]
        lines = list(plan_lines(self.data, task.prepared, kind))
        self.say(*[*lines, *how, *_unread(trials[0])] if is_first else lines[-1:])
        if saved := checkpoint.begin(trials, self.seed):
            self.say(f"Resuming after {saved:,} epochs.")
        with _terminal.progress(self.quiet or workers.rank() > 0) as show:
            choice = search(task, trials, FINALISTS[self.effort], _after_check(checkpoint, show))
        return Outcome(self.data, kind, task, choice)


def _unread(trial: Trial) -> list[str]:
    """What a model that the user chose makes of the edges' columns."""
    width, recipe = trial.task.feed.edge_dim(both_ways=False), trial.recipe
    if not width or recipe.family == "network":
        return []
    taken = member.takes(recipe, trial.model)
    use = "reads" if "edge_x" in taken else "does not read"
    has_weight = trial.task.prepared.encoding.weight is not None
    only = ", but for the weight" * (has_weight and taken == {"weight"})
    return [f"Edges have {width:,} features, which {recipe.name} {use}{only}."]


def _after_check(checkpoint: Checkpoint, show: Callable[[str], None]) -> Callable[[Trial], None]:
    def after_check(trial: Trial) -> None:
        checkpoint.save_if_due()
        recipe, error = trial.recipe, trial.history[-1].error
        show(f"{recipe.name}: epoch {trial.epoch}/{recipe.epochs}, validation error {error:.4g}")

    return after_check
