"""Time edgewise beside its peers, each in its own process, and print a Markdown table."""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import networkx
import numpy as np
import torch

import edgewise as ew
from benchmarks.cases import SHAPES, Case, case_names, make_arrays

ROUNDS = 3
REAL_GRAPHS = {
    "slashdot": "snap/soc-Slashdot0902",
    "tolokers": "heterophilous/tolokers",
    "physics": "gnn_benchmark/coauthor_physics",
}


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the cases to run")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--dgl-python", default=".peers/dgl/bin/python", help="a Python with DGL")
    parser.add_argument("--pyg-lib-python", default=".peers/pyg-lib/bin/python")
    parser.add_argument("--no-peers", action="store_true")
    return parser.parse_args()


def start_workers(options):
    libraries = {"edgewise": ("ours", sys.executable)}
    if not options.no_peers:
        libraries["torch.sparse"] = "torch_sparse", sys.executable
        libraries["NetworkX"] = "networkx", sys.executable
        if find_spec("torch_geometric"):
            libraries["PyG"] = "pyg", sys.executable
        if find_spec("turbo_gnn"):
            libraries["turbo-gnn"] = "turbo_gnn", sys.executable
        apart = {"DGL": ("dgl", options.dgl_python), "pyg-lib": ("pyg_lib", options.pyg_lib_python)}
        for name, (module, python) in apart.items() if options.device == "cpu" else []:
            if Path(python).exists():
                libraries[name] = module, python
            else:
                print(f"{name} is left out; `make peers` installs it.", file=sys.stderr)
    return {
        name: subprocess.Popen(
            [python, "-m", "benchmarks.worker", module, options.device, str(options.threads)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            bufsize=1,
        )
        for name, (module, python) in libraries.items()
    }


def graph_file(name, folder):
    """The graph's arrays on disk, for all workers. None if it is real data that is not here."""
    file = Path(folder) / f"{name}.npz"
    if file.exists():
        return file
    if name in SHAPES:
        np.savez(file, **make_arrays(name))
        return file
    if "EDGEWISE_DATA" not in os.environ:
        print(f"{name} is left out; it needs EDGEWISE_DATA.", file=sys.stderr)
        return None
    np.savez(file, **real_arrays(name, Path(os.environ["EDGEWISE_DATA"])))
    return file


def real_arrays(name, folder):
    if name == "graph8c":
        graphs = networkx.read_graph6(folder / "expressivity" / name / "graph8c.g6")
        graph, arrays = ew.Graph.batch(map(ew.Graph.from_networkx, graphs)), {}
    elif name in REAL_GRAPHS:
        graph, arrays = ew.read(folder / REAL_GRAPHS[name]).graph, {}
    else:
        data = ew.load_dataset(folder / ("tu" if name == "NCI1" else "planetoid") / name)
        graph = data.graph
        arrays = {"x": data.x.to_dense(), "labels": data.labels, "train": data.split["train"]}
    return arrays | {
        "edges": torch.stack([graph.source, graph.target]),
        "members": graph.graph_index,
    }


def ask(name, worker, *request):
    print(json.dumps(request), file=worker.stdin)
    answer = worker.stdout.readline()
    if not answer:
        sys.exit(f"{name} failed on {request}")
    return json.loads(answer)


def compare(workers, case, file):
    """The close rivals are timed in turns, so that a change in the machine's speed hits all."""
    results = {name: ask(name, worker, case, str(file)) for name, worker in workers.items()}
    times = {name: [result["seconds"]] for name, result in results.items() if result}
    fastest = min((first for name, (first,) in times.items() if name != "edgewise"), default=0)
    rivals = [name for name in times if name == "edgewise" or times[name][0] < 1.5 * fastest]
    for name in [name for name in rivals if times[name][0] < 2] * (ROUNDS - 1):
        times[name].append(ask(name, workers[name]))
    return {name: results[name] | {"seconds": statistics.median(times[name])} for name in times}


def cell(result):
    milliseconds = result["seconds"] * 1e3
    digits = (
        0 if milliseconds >= 100 else 1 if milliseconds >= 10 else 2 if milliseconds >= 1 else 3
    )
    return f"{milliseconds:.{digits}f} ({result['bytes'] / 1e6:.0f})"


def row(results):
    ours = results.pop("edgewise")
    peers = sorted(results, key=lambda name: results[name]["seconds"])
    if not peers:
        return cell(ours), "", "", "", ""
    best, others = results[peers[0]], ", ".join(f"{n} {cell(results[n])}" for n in peers[1:])
    ratio = f"{best['seconds'] / ours['seconds']:.2f}x"
    return cell(ours), cell(best), ratio, f"{peers[0]}, {best['setting']}", others


def main():
    options = parse_options()
    workers = start_workers(options)
    for worker in workers.values():
        worker.stdout.readline()  # none is timed while another still imports
    where = (
        torch.cuda.get_device_name() if options.device == "cuda" else f"{options.threads} threads"
    )
    print(f"Median ms (extra peak MB) on {where}, torch {torch.__version__}\n")
    print("| Case | edgewise | Fastest peer | Ratio | That peer | Other peers |")
    print("|---|--:|--:|--:|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for case in filter(re.compile(options.only).search, case_names(options.device)):
            file = graph_file(Case.parse(case).graph, folder)
            if file is None:
                continue
            results = compare(workers, case, file)
            print(f"| {case} | {' | '.join(row(results))} |", flush=True)
    for worker in workers.values():
        worker.communicate()


if __name__ == "__main__":
    main()
