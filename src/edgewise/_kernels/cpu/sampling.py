"""Drawing neighbours and numbering them, on NumPy arrays that may be mapped from disk."""

from collections.abc import Callable
from typing import Any

import numpy as np

from edgewise._kernels.cpu.compiler import compiled, compiled_in_parts, inlined, kind_of
from edgewise._kernels.cpu.launch import split_evenly

_GOLDEN, _LOW_HALF, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xFFFFFFFF), np.uint64(32)


def _run(kernel: Callable[..., Any], *arguments: Any) -> Any:
    return compiled(kernel, tuple(map(kind_of, arguments)))(*arguments)


def _run_in_parts(kernel: Callable[..., None], rows: int, work: int, *arguments: Any) -> None:
    bounds = np.array(split_evenly(rows, work), np.int64)
    compiled_in_parts(kernel, tuple(map(kind_of, arguments)))(bounds, arguments)


@inlined
def _mixed(bits):
    """SplitMix64's finaliser."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def _below(bound, state):
    """An exactly uniform integer by Lemire's rejection, and the next state."""
    limit = np.uint64(bound)
    while True:
        state += _GOLDEN
        product = (_mixed(state) >> _HALF) * limit
        low = product & _LOW_HALF
        if low >= limit or low >= (_LOW_HALF + np.uint64(1)) % limit:
            return np.int64(product >> _HALF), state


def _draw(part, first, last, nodes, starts, degrees, offsets, key, positions):
    for row in range(first, last):
        start, degree, out = starts[row], degrees[row], offsets[row]
        count = offsets[row + 1] - out
        # A node's draw depends on nothing but the key, so no split of the work can change it.
        state = _mixed(np.uint64(key) + _GOLDEN * np.uint64(nodes[row]))
        if count == degree:
            for nth in range(count):
                positions[out + nth] = start + nth
        elif count * count < 32 * degree:  # Floyd's method, in count² steps
            for nth in range(count):
                newest = degree - count + nth
                pick, state = _below(newest + 1, state)
                is_taken = False
                for earlier in range(out, out + nth):
                    is_taken |= positions[np.uint64(earlier)] == start + pick
                positions[out + nth] = start + (newest if is_taken else pick)
        else:  # each in turn, with the odds of what is still needed
            for nth in range(degree):
                pick, state = _below(degree - nth, state)
                if pick < offsets[row + 1] - out:
                    positions[out] = start + nth
                    out += 1


def draw(
    nodes: np.ndarray, starts: np.ndarray, degrees: np.ndarray, offsets: np.ndarray, key: int
) -> np.ndarray:
    """For each node, as many different positions from its start as `offsets` has room for."""
    positions = np.empty(offsets[-1], np.int64)
    work = 16 * (1 + len(positions) // max(1, len(nodes)))
    _run_in_parts(_draw, len(nodes), work, nodes, starts, degrees, offsets, key, positions)
    return positions


def _take(part, first, last, values, places, out):
    for nth in range(first, last):
        out[np.uint64(nth)] = values[np.uint64(places[np.uint64(nth)])]


def take(values: np.ndarray, places: np.ndarray, dtype: Any = None) -> np.ndarray:
    out = np.empty(len(places), dtype or values.dtype)
    _run_in_parts(_take, len(places), 8, np.asarray(values), places, out)
    return out


def _number(senders, nodes, count, numbers):
    for place in range(count):
        numbers[nodes[place]] = place + 1
    for nth in range(len(senders)):
        sender = np.uint32(senders[nth])
        known = numbers[sender]
        # Without a branch, the processor can wait for several lookups at once.
        nodes[np.uint64(count)] = sender
        count += known == 0
        numbers[sender] = count if known == 0 else known
        senders[nth] = numbers[sender] - 1
    for place in range(count):
        numbers[np.uint64(nodes[place])] = 0
    return count


def number(senders: np.ndarray, targets: np.ndarray, zeros: np.ndarray) -> np.ndarray:
    """The targets and then the other senders. Each sender becomes its place among those.

    `zeros` has one for each node of the graph, and is as it was afterwards.
    """
    nodes = np.empty(len(targets) + min(len(senders), len(zeros)) + 1, np.int64)
    nodes[: len(targets)] = targets
    return nodes[: _run(_number, senders, nodes, len(targets), zeros)]


def _file(source, target, first_id, low, high, cursors, columns, edge_ids):
    for edge in range(len(source)):
        row = target[edge]
        if low <= row < high:
            columns[cursors[row - low]] = source[edge]
            if edge_ids is not None:
                edge_ids[cursors[row - low]] = first_id + edge
            cursors[row - low] += 1


def file_edges(
    source: np.ndarray, target: np.ndarray, first_id: int, rows: range, cursors: np.ndarray,
    columns: np.ndarray, edge_ids: np.ndarray | None,
) -> None:  # fmt: skip
    """One step of a counting sort: the edges into these rows go where their cursors point."""
    _run(_file, source, target, first_id, rows.start, rows.stop, cursors, columns, edge_ids)
