"""From tables to test scores: `edgewise train` beside PyG's stock models and chemprop."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score, root_mean_squared_error

from benchmarks.predictions import peers, tables


def ours(folder, seed, columns, *options):
    """The columns of predictions.csv that match a pattern, for all rows."""
    run = Path(tempfile.mkdtemp(dir=folder))
    command = [sys.executable, "-m", "edgewise", "train", "--split", "split", "--seed", str(seed)]
    subprocess.run([*command, "--out", run, *options], check=True, capture_output=True)
    return pd.read_csv(run / "predictions.csv").filter(regex=columns).to_numpy()


def graph_sides(data, name, seed, folder):
    x, pairs, labels, split = tables.graph_arrays(data, name, seed)
    tables.write_graph(data, name, seed, folder)
    files = "--nodes", folder / "nodes.csv", "--edges", folder / "edges.csv", "--target", "label"

    def run(*options):
        return ours(folder, seed, "^probability_", *files, *options)[split == "test"]

    sides = {"edgewise": run, "edgewise high": partial(run, "--effort", "high")}
    sides["edgewise sampled"] = partial(run, "--sample")
    for model in ["GCN", "GraphSAGE", "GAT"] if x.shape[1] else []:
        sides[f"PyG {model}"] = partial(peers.pyg, model, x, pairs, labels, split, seed)
    return sides, partial(peers.node_score, labels[split == "test"])


def molecule_sides(data, name, seed, folder, chemprop):
    task, targets = tables.MOLECULES[name][1], tables.write_molecules(data, name, seed, folder)
    table = pd.read_csv(folder / "molecules.csv")
    is_test = table["split"] == "test"
    options = ["--molecules", folder / "molecules.csv", *(f"--target={t}" for t in targets)]
    columns = "prediction$" if task == "regression" else "probability_1$"
    metric = root_mean_squared_error if task == "regression" else roc_auc_score

    def score(predictions):
        columns = zip(table[targets][is_test].to_numpy().T, predictions.T, strict=True)
        return np.mean([metric(y[~np.isnan(y)], p[~np.isnan(y)]) for y, p in columns])

    return {
        "edgewise": lambda: ours(folder, seed, columns, *options)[is_test],
        "chemprop": partial(peers.chemprop, chemprop, folder, task, targets, seed),
    }, score


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for DATA/SIDE, such as photo/edge")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--chemprop", default=".peers/chemprop/bin/chemprop")
    options, data = parser.parse_args(), Path(os.environ["EDGEWISE_DATA"])
    print("| Data | Side | Test score | By seed | Longest, s |\n|---|---|--:|---|--:|")
    for name in [*tables.GRAPHS, *tables.MOLECULES]:
        if not re.search(options.only.split("/")[0], name):
            continue
        make = (
            graph_sides
            if name in tables.GRAPHS
            else partial(molecule_sides, chemprop=options.chemprop)
        )
        results = {}
        for seed in options.seeds:
            with tempfile.TemporaryDirectory() as folder:
                sides, score = make(data, name, seed, Path(folder))
                for side, run in sides.items():
                    if re.search(options.only, f"{name}/{side}"):
                        start, predictions = time.perf_counter(), run()
                        seconds = time.perf_counter() - start
                        results.setdefault(side, []).append((score(predictions), seconds))
        for side, rows in results.items():
            scores, seconds = zip(*rows, strict=True)
            each = ", ".join(f"{value:.4f}" for value in scores)
            print(
                f"| {name} | {side} | {np.mean(scores):.4f} | {each} | {max(seconds):.0f} |",
                flush=True,
            )


main()
