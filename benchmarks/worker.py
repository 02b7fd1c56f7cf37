"""One library's process. It reads a case a line, or none to repeat the last, and answers."""

import ctypes
import gc
import json
import math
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
from benchmarks.cases import Case


def median_seconds(run, device, to_beat=math.inf):
    """A setting that is far behind another is timed only once."""
    # A GPU is given several steps at a time, so that its queue stays full as in training.
    batch, wait = (5, torch.cuda.synchronize) if device == "cuda" else (1, lambda: None)
    run()  # after a pause, a virtual machine is slow to hand out memory
    times, enough = [], time.perf_counter() + 0.25
    while time.perf_counter() < enough or len(times) < (2 if sum(times) > 1 else 5):
        wait()
        start = time.perf_counter()
        for _ in range(batch):
            run()
        wait()
        times.append((time.perf_counter() - start) / batch)
        if min(times) > max(2 * to_beat, 0.1):
            break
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


def measure(adapter, name, file, device, threads):
    """The best setting's figures, and its function to time again."""
    case, best, arrays = Case.parse(name), (None, None), dict(np.load(file))
    adapter.use_threads(1 if case.is_alone else threads)
    task = "layer" if case.task == "infer" else case.task
    for setting in adapter.settings(task, case.layer, device):
        library = adapter(setting, case.layer, device)
        if not library.has_room_for(arrays["edges"].shape[1] * case.width):
            continue
        torch.manual_seed(0)
        try:
            run = tasks.build(library, case, arrays)
            to_beat = math.inf if best[0] is None else best[0]["seconds"]
            seconds = median_seconds(run, device, to_beat)
            if seconds < to_beat:
                library.empty_cache()
                peak = extra_peak_bytes(run, device)
                best = {"setting": setting, "seconds": seconds, "bytes": peak}, run
        except getattr(torch, "OutOfMemoryError", MemoryError):
            print(f"{name}: {setting} ran out of memory", file=sys.stderr)
        run = None
    return best


def main(library, device, threads):
    warnings.simplefilter("ignore")
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # libraries print
    adapter = import_module(f"benchmarks.libraries.{library}").Adapter
    print("ready", file=answers, flush=True)
    for request in map(json.loads, sys.stdin):
        if request:
            run = None
            answer, run = measure(adapter, *request, device, int(threads))
        else:
            answer = median_seconds(run, device)
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
