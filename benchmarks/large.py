"""Prepare, train on and predict a generated graph, at a tenth of its size and then in full.

10M nodes with 100 features, 200M edges, and labels for 1%. It needs about 30 GB in the temporary
folder, which it frees. Memory is the peak of what the system could not reclaim, so it needs Linux.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb

CLASSES, FEATURES, EDGES_A_NODE = 10, 100, 20


def generate(folder, nodes):
    """A class is a number mod 10. Half of the edges stay in one, and degrees are skewed."""
    features = ", ".join(
        f"(random() + 0.6 * (range % {CLASSES} = {n})::INT)::FLOAT AS x{n}" for n in range(FEATURES)
    )
    label = f"CASE WHEN hash(range) % 100 = 0 THEN range % {CLASSES} END"
    source, other = f"(range % {nodes})", f"floor({nodes // CLASSES} * random() ** 2)::INT"
    kind = f"CASE WHEN random() < 0.5 THEN {source} ELSE hash(range) END % {CLASSES}"
    queries = {
        "nodes": f"SELECT range AS id, {features}, {label} AS label FROM range({nodes})",
        "edges": f"""SELECT {source} AS source, ({other} * {CLASSES} + {kind})::BIGINT AS target
            FROM range({EDGES_A_NODE * nodes})""",
    }
    with duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false")
        for name, query in queries.items():
            database.execute(f"COPY ({query}) TO ?", [str(folder / f"{name}.parquet")])


def measure(*arguments):
    """Seconds, and the peak GB of anonymous and shared memory."""
    start, peak = time.perf_counter(), 0
    child = subprocess.Popen([sys.executable, "-m", "edgewise", *arguments], stdout=sys.stderr)
    while child.poll() is None:
        status = Path(f"/proc/{child.pid}/status").read_text()
        peak = max(peak, sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", status))))
        time.sleep(0.02)
    if child.returncode:
        sys.exit(f"edgewise {arguments[0]} failed")
    return f"{time.perf_counter() - start:.0f} s, {peak * 1024 / 1e9:.1f} GB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[1_000_000, 10_000_000])
    print("| Nodes | Edges | prepare | train, and predict all | Store | Test accuracy |")
    print("|--:|--:|--:|--:|--:|--:|")
    for nodes in parser.parse_args().nodes:
        with tempfile.TemporaryDirectory() as name:
            folder, store = Path(name), Path(name) / "store"
            generate(folder, nodes)
            tables = (f"--{table}={folder / table}.parquet" for table in ("nodes", "edges"))
            prepared = measure("prepare", *tables, f"--out={store}")
            for file in folder.glob("*.parquet"):
                file.unlink()
            options = "--target=label", "--model=sage", "--fanouts=10,10", "--epochs=1"
            trained = measure("train", f"--dataset={store}", *options, f"--out={folder / 'run'}")
            size = sum(file.stat().st_size for file in store.iterdir()) / 1e9
            accuracy = json.loads((folder / "run/metrics.json").read_text())["test"]["accuracy"]
            cells = f"{nodes:,}", f"{EDGES_A_NODE * nodes:,}", prepared, trained
            print("|", " | ".join([*cells, f"{size:.1f} GB", f"{accuracy:.1%}"]), "|", flush=True)


main()
