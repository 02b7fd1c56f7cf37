"""Time and peak memory of `edgewise info` on 1M nodes and 10M edges with string ids."""

import os
import subprocess
import sys
import tempfile
import time

import duckdb

NODES, EDGES = 1_000_000, 10_000_000
NAME = "'user_' || md5(({})::VARCHAR)[:16]"
TABLES = {
    "nodes": f"""SELECT {NAME.format("range")} AS id, random() AS a, round(random() * 1e4, 2) AS b,
        'city ' || hash(range) % 200 AS city, DATE '2020-01-01' + (range % 999)::INT AS joined,
        'plan' || range % 4 AS plan FROM range({NODES})""",
    "edges": f"""SELECT {NAME.format(f"hash(range) % {NODES}")} AS source,
        {NAME.format(f"hash(-1 - range) % {NODES}")} AS target, round(random(), 3) AS weight
        FROM range({EDGES})""",
}

with tempfile.TemporaryDirectory() as folder:
    for name, query in TABLES.items():
        duckdb.execute(f"COPY ({query}) TO ?", [f"{folder}/{name}.csv"])
    for names in ["nodes", "edges"], ["edges"]:
        options = [f"--{name}={folder}/{name}.csv" for name in names]
        start = time.perf_counter()
        child = subprocess.Popen([sys.executable, "-m", "edgewise", "info", *options])
        _, status, usage = os.wait4(child.pid, 0)
        seconds, gigabytes = time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9
        print(f"{' and '.join(names)}: {seconds:.1f} s, {gigabytes:.2f} GB, exit status {status}")
