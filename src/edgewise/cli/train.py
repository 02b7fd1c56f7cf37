"""`edgewise train`."""

import os
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from edgewise._terminal import report_error
from edgewise.cli.inputs import with_inputs
from edgewise.tasks.recipes import FINALISTS, MODELS, TASKS, one_of
from edgewise.tasks.run_folder import CHECKPOINT, RunFolder, default_folder


def _option(panel: str, metavar: str, text: str, **details: Any) -> Any:
    return Option(metavar=metavar, help=text, rich_help_panel=panel, **details)


_TASK, _SPLIT, _RUN, _SCALE = "Task", "Split", "Run", "Large graphs"
Columns = list[str] | None


@with_inputs
def train(
    inputs: dict[str, Any],
    target: Annotated[
        Columns, _option(_TASK, "COLUMN", "What to predict. Repeat it for several.")
    ] = None,
    task: Annotated[
        str | None,
        _option(_TASK, "NAME", f"One of {', '.join(TASKS)}.", show_default="by the target"),
    ] = None,
    features: Annotated[
        Columns, _option(_TASK, "COLUMN", "Use only these columns of their tables.")
    ] = None,
    ignore: Annotated[Columns, _option(_TASK, "COLUMN", "Columns to leave out.")] = None,
    categorical: Annotated[
        Columns, _option(_TASK, "COLUMN", "Columns whose numbers are codes.")
    ] = None,
    missing: Annotated[
        Columns, _option(_TASK, "WORD", "What stands for a gap, such as -999.")
    ] = None,
    dimensions: Annotated[int, _option(_TASK, "N", "Of embeddings.")] = 64,
    split: Annotated[
        str | None, _option(_SPLIT, "HOW", "random, scaffold, or a column of train, val and test.")
    ] = None,
    time: Annotated[
        str | None, _option(_SPLIT, "COLUMN", "Train on the oldest rows, test on the newest.")
    ] = None,
    shares: Annotated[
        str | None, _option(_SPLIT, "A,B,C", "Of training, validation and test, as in 60,20,20.")
    ] = None,
    folds: Annotated[int | None, _option(_SPLIT, "N", "Cross-validate.")] = None,
    model: Annotated[
        str | None, _option(_RUN, "NAME", f"One of {', '.join(MODELS)}.", show_default="a search")
    ] = None,
    effort: Annotated[
        str, _option(_RUN, "LEVEL", f"Of the search: {', '.join(FINALISTS)}.")
    ] = "normal",
    epochs: Annotated[int | None, _option(_RUN, "N", "The most for each model.", min=1)] = None,
    sample: Annotated[
        bool | None,
        Option(
            "--sample/--no-sample",
            help="Train on sampled neighbours, or on the whole graph.",
            show_default="by memory",
            rich_help_panel=_SCALE,
        ),
    ] = None,
    fanouts: Annotated[
        str | None, _option(_SCALE, "A,B", "Neighbours in each layer, as in 10,10.")
    ] = None,
    batch_size: Annotated[
        int | None, _option(_SCALE, "N", "Rows in a step, over all workers.")
    ] = None,
    shard: Annotated[
        bool | None,
        Option(
            "--shard/--no-shard",
            help="Each worker holds a part of the features.",
            show_default="if large",
            rich_help_panel=_SCALE,
        ),
    ] = None,
    seed: Annotated[int, _option(_RUN, "N", "Repeats a run, and picks the split.")] = 0,
    device: Annotated[
        str | None, _option(_RUN, "NAME", "cpu, cuda, cuda:1, ...", show_default="a GPU if any")
    ] = None,
    out: Annotated[
        Path | None, _option(_RUN, "FOLDER", "Where results go.", show_default="run, run-2, ...")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a run in --out.", rich_help_panel=_RUN)
    ] = False,
    resume: Annotated[
        bool, Option("--resume", help="Go on with an unfinished run.", rich_help_panel=_RUN)
    ] = False,
) -> None:
    """Train a model, and write it with its predictions, scores and report."""
    # What can be refused without torch is refused at once.
    model = model and one_of("model", model, MODELS)
    if out is not None and "WORLD_SIZE" not in os.environ:
        RunFolder(out, overwrite, resume)

    import edgewise as ew
    from edgewise.tasks import workers

    data = ew.read(**inputs)
    names = {name for table in data.tables.values() for name in table}
    target, features, ignore, categorical = (
        _parted(each, names) for each in (target, features, ignore, categorical)
    )
    with workers.joined():
        folder = out or workers.by_first(partial(default_folder, resume, workers.is_restart()))
        try:
            ew.fit(
                data, target, task=task, model=model, effort=effort,
                features=features, ignore=ignore, categorical=categorical, missing=missing,
                split=split, time=time, shares=_numbers("--shares", shares, float), folds=folds,
                sample=sample, fanouts=_numbers("--fanouts", fanouts, int), batch_size=batch_size,
                shard=shard, dimensions=dimensions, epochs=epochs, seed=seed, device=device,
                out=folder, overwrite=overwrite, resume=resume,
            )  # fmt: skip
        except KeyboardInterrupt:
            advice = "; to go on, repeat the command with --resume"
            report_error("interrupted" + advice * (folder / CHECKPOINT).exists())
            raise Exit(130) from None


def _parted(given: Columns, names: set[str]) -> list[str]:
    """Commas part columns, except inside a column's own name."""
    return [name for text in given or [] for name in ([text] if text in names else text.split(","))]


def _numbers(option: str, text: str | None, kind: type) -> list[Any] | None:
    try:
        return None if text is None else [kind(part) for part in text.replace("/", ",").split(",")]
    except ValueError:
        raise ValueError(f"{option} takes numbers with commas between, not {text!r}") from None
