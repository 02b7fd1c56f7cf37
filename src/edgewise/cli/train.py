"""`edgewise train`."""

from __future__ import annotations

import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from edgewise.cli.terminal import epoch_progress, say
from edgewise.tasks.recipes import RECIPES

if TYPE_CHECKING:
    from edgewise.data import NodeDataset


def train(
    dataset: Annotated[str, Option(help="A Planetoid folder, or the built-in karate.")],
    model: Annotated[str, Option(help=f"One of {', '.join(RECIPES)}.")] = "gcn",
    seed: Annotated[int, Option(metavar="N", help="The same seed repeats a run.")] = 0,
    out: Annotated[
        Path | None, Option(help="Where results go.", show_default="run, or run-2 if that exists")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a run in --out.")] = False,
    epochs: Annotated[
        int | None, Option(min=1, metavar="N", help="The most epochs.", show_default="by model")
    ] = None,
    device: Annotated[
        str | None, Option(help="cpu, cuda, cuda:1, ...", show_default="a GPU if there is one")
    ] = None,
) -> None:
    """Train a node classifier, and write metrics.json and predictions.csv."""
    model = model.lower()
    if model not in RECIPES:
        raise ValueError(f"unknown model {model!r}; choose from {', '.join(RECIPES)}")
    recipe = replace(RECIPES[model], epochs=epochs or RECIPES[model].epochs)

    from edgewise.data import load_dataset
    from edgewise.tasks.devices import choose_device
    from edgewise.tasks.run_folder import staged_run, write_run
    from edgewise.tasks.training import train_nodes

    chosen, data = choose_device(device), load_dataset(dataset)
    _describe(data)
    with staged_run(out, overwrite) as (folder, staging):
        start = time.perf_counter()
        with epoch_progress(recipe.epochs) as show:
            outcome = train_nodes(
                data, model, recipe, seed, chosen,
                lambda epoch, score: show(epoch, f"validation accuracy {score.accuracy:.1%}"),
            )  # fmt: skip
        seconds = time.perf_counter() - start
        write_run(staging, data, outcome, {"model": model, "seed": seed, "device": str(chosen)})
    say(
        f"Trained {model} on {chosen} for {outcome.epochs} epochs in {seconds:.1f} s, "
        f"and kept epoch {outcome.best_epoch} for its validation loss."
    )
    say("Accuracy: " + ", ".join(f"{part} {s.accuracy:.1%}" for part, s in outcome.scores.items()))
    say(f"Wrote {folder / 'metrics.json'} and {folder / 'predictions.csv'}")


def _describe(data: NodeDataset) -> None:
    pairs = int((data.graph.source < data.graph.target).sum())
    loops = data.graph.num_edges - 2 * pairs
    edges = f"{pairs:,} edges" + (f" and {loops:,} loops" if loops else "")
    if data.merged_edges:
        edges += f" ({data.merged_edges:,} repeated entries merged)"
    say(
        f"{data.name}: {data.graph.num_nodes:,} nodes, {edges}, "
        f"{data.x.shape[1]:,} features, {len(data.classes)} classes"
    )
    say("Split: " + ", ".join(f"{len(nodes):,} {part}" for part, nodes in data.split.items()))
