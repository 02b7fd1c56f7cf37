"""One library's process. It reads a case a line, and answers with its best setting's figures."""

import ctypes
import gc
import json
import os
import re
import statistics
import sys
import time
import warnings
from importlib import import_module
from pathlib import Path

import numpy as np
import torch

from benchmarks import tasks


def median_seconds(run, device):
    # A GPU is given several steps at a time, so that its queue stays full as in training.
    batch, wait = (5, torch.cuda.synchronize) if device == "cuda" else (1, lambda: None)
    times, enough = [], time.perf_counter() + (0.3 if device == "cuda" else 1.5)
    while len(times) < 3 or time.perf_counter() < enough:
        wait()
        start = time.perf_counter()
        for _ in range(batch):
            run()
        wait()
        times.append((time.perf_counter() - start) / batch)
    return statistics.median(times)


def extra_peak_bytes(run, device):
    """Above what is held between steps. On the CPU this is resident memory, and needs Linux."""
    gc.collect()
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        run()
        return torch.cuda.max_memory_allocated() - before

    def peak():
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = peak()
    run()
    return peak() - before


def measure(adapter, case, file, device):
    task, name, graph_name = case.split("/")
    results = []
    for setting in adapter.settings(task, name, device):
        torch.manual_seed(0)
        try:
            run = tasks.build(adapter(setting, name, device), task, graph_name, dict(np.load(file)))
            run()
            seconds, peak = median_seconds(run, device), extra_peak_bytes(run, device)
            results.append({"setting": setting, "seconds": seconds, "bytes": peak})
        except getattr(torch, "OutOfMemoryError", MemoryError):
            print(f"{case}: {setting} ran out of memory", file=sys.stderr)
        run = None
    return min(results, key=lambda result: result["seconds"], default=None)


def main(library, device, threads):
    warnings.simplefilter("ignore")
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # libraries print
    torch.set_num_threads(int(threads))
    adapter = import_module(f"benchmarks.libraries.{library}").Adapter
    print("ready", file=answers, flush=True)
    for line in sys.stdin:
        print(json.dumps(measure(adapter, *json.loads(line), device)), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
