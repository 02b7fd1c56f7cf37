"""How near the weighted sum, attention and the matrix product come to this machine's limits."""

import time
from functools import partial

import numpy as np
import torch

import edgewise as ew
from benchmarks.cases import HEADS, SHAPES, make_edges
from edgewise._kernels.cpu.launch import Split, launch
from edgewise._kernels.cpu.memory import load, store, zeros

ROW = 128


def least_seconds(run):
    run()
    times = []
    for _ in range(30):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def _stream(part, first, last, tile, x, rounds, sums):
    total = zeros(tile, x)
    for nth in range(rounds):  # every thread reads all rows, as it does in a sum over edges
        start = (part + nth) * len(x) // len(sums) % len(x)
        for row in range(start, len(x)):
            total += load(tile, x, row)
        for row in range(start):
            total += load(tile, x, row)
    store(tile, sums, part, total)


def _multiply_add(part, first, last, tile, x, rounds, sums):
    a, b, factor = load(tile, x, 0), load(tile, x, 1), x[2, 0]
    for _ in range(rounds):
        a, b = a * factor + factor, b * factor + factor
    store(tile, sums, part, a + b)


def peak(kernel, x, rounds, work):
    """Work a second, by all threads."""
    threads = torch.get_num_threads()
    arguments = Split(threads, threads), (ROW,), x, rounds, torch.empty(threads, ROW)
    return threads * rounds * work / least_seconds(lambda: launch(kernel, *arguments))


def row(kernel, graph, reached, limit, unit):
    figures = f"{reached / 1e9:.0f} {unit} | {limit / 1e9:.0f} {unit} | {reached / limit:.0%}"
    print(f"| {kernel} | {graph} | {figures} |")


@torch.no_grad()
def main():
    print("| Kernel | Graph | Reached | Limit | Share |\n|---|---|--:|--:|--:|")
    arithmetic = peak(_multiply_add, torch.full((3, ROW), 0.5), 10**6, 4 * ROW)
    for name in "sparse", "dense":
        nodes, edges = SHAPES[name].nodes, SHAPES[name].edges
        graph = ew.Graph(*make_edges(name), nodes)
        # In huge pages, as a layer's own results are.
        x = torch.from_numpy(np.random.default_rng(0).random((nodes, ROW), np.float32))
        x, weight = ew.aggregate(graph, x, reduce="mean"), torch.randn(ROW, ROW)
        reading, moved = peak(_stream, x, 4, x.nbytes), (edges + nodes) * ROW * 4
        heads, scores = x.view(nodes, HEADS, -1), torch.randn(nodes, HEADS)
        for kernel, operation, inputs in [
            ("Weighted sum", ew.propagate, [x]),
            ("GAT", ew.gat_attention, [heads, scores, scores]),
            ("GATv2", ew.gatv2_attention, [heads, heads, heads[0]]),
        ]:
            seconds = least_seconds(partial(operation, graph, *inputs))
            row(kernel, name, moved / seconds, reading, "GB/s")
        seconds = least_seconds(partial(ew.linear, x, weight))
        row("Matrix product", name, 2 * nodes * ROW * ROW / seconds, arithmetic, "GFLOP/s")


if __name__ == "__main__":
    main()
