"""`edgewise train`."""

from __future__ import annotations

import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from edgewise.cli.terminal import epoch_progress, say
from edgewise.tasks.recipes import MODELS, RECIPES

if TYPE_CHECKING:
    from edgewise.data import Dataset


def train(
    dataset: Annotated[
        str, Option(help="A Planetoid, TU or GIN text folder, zip or file, or the built-in karate.")
    ],
    model: Annotated[str, Option(help=f"One of {', '.join(MODELS)}.")] = "gcn",
    seed: Annotated[
        int,
        Option(metavar="N", help="Repeats a run. For many graphs, it also picks the test fold."),
    ] = 0,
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
    """Classify nodes or whole graphs, and write metrics.json and predictions.csv."""
    model = model.lower()
    if model not in MODELS:
        raise ValueError(f"unknown model {model!r}; choose from {', '.join(MODELS)}")

    from edgewise.data import load_dataset
    from edgewise.tasks import training
    from edgewise.tasks.devices import choose_device
    from edgewise.tasks.run_folder import staged_run, write_run

    chosen, data = choose_device(device), load_dataset(dataset, seed)
    if model not in RECIPES[data.per]:
        raise ValueError(
            f"{model} classifies whole graphs, and {data.name!r} has classes for nodes"
        )
    recipe = RECIPES[data.per][model]
    recipe = replace(recipe, epochs=epochs or recipe.epochs)
    with staged_run(out, overwrite) as (folder, staging):
        _describe(data, model)
        start = time.perf_counter()
        with epoch_progress(recipe.epochs) as show:
            outcome = training.train(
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


def _describe(data: Dataset, model: str) -> None:
    from edgewise.tasks.problems import reads_edges

    pairs = int((data.graph.source < data.graph.target).sum())
    loops = data.graph.num_edges - 2 * pairs
    edges = f"{pairs:,} edges" + (f" and {loops:,} loops" if loops else "")
    if data.merged_edges:
        edges += f" ({data.merged_edges:,} repeated entries merged)"
    graphs = f"{data.graph.num_graphs:,} graphs, " if data.per == "graph" else ""
    say(
        f"{data.name}: {graphs}{data.graph.num_nodes:,} nodes, {edges}, "
        f"{data.x.shape[1]:,} features, {len(data.classes)} classes"
    )
    if data.edge_x is not None:
        use = "reads" if reads_edges(model) else "does not read"
        say(f"Edges have {data.edge_x.shape[1]:,} features, which {model} {use}.")
    say("Split: " + ", ".join(f"{len(nodes):,} {part}" for part, nodes in data.split.items()))
