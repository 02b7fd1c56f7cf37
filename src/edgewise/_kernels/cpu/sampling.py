"""Drawing neighbours and numbering them, on NumPy arrays that may be mapped from disk."""

from typing import Any

import numpy as np

from edgewise._kernels.cpu.compiler import inlined, run_whole
from edgewise._kernels.cpu.launch import launch, split_evenly, split_rows
from edgewise._kernels.cpu.memory import prefetch_item

_GOLDEN, _LOW_HALF, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xFFFFFFFF), np.uint64(32)
_AHEAD = 32  # lookups that are asked for before they are needed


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


def _draw(part, first, last, tile, nodes, starts, degrees, offsets, key, positions, rows):
    for row in range(first, last):
        start, degree, out = starts[row], degrees[row], offsets[row]
        count = offsets[row + 1] - out
        for nth in range(count):
            positions[out + nth], rows[out + nth] = start + nth, row
        if count == degree:
            continue
        # A node's draw depends on nothing but the key, so no split of the work can change it.
        state = _mixed(np.uint64(key) + _GOLDEN * np.uint64(nodes[row]))
        if count * count < 32 * degree:  # Floyd's method, in count² steps
            for nth in range(count):
                newest = degree - count + nth
                pick, state = _below(newest + 1, state)
                is_taken = False
                for earlier in range(out, out + nth):
                    is_taken |= positions[earlier] == start + pick
                positions[out + nth] = start + (newest if is_taken else pick)
        else:  # each in turn, with the odds of what is still needed
            for nth in range(degree):
                pick, state = _below(degree - nth, state)
                if pick < offsets[row + 1] - out:
                    positions[out] = start + nth
                    out += 1


def draw(
    nodes: np.ndarray, starts: np.ndarray, degrees: np.ndarray, offsets: np.ndarray, key: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each node, as many different positions from its start as `offsets` has room for.

    Also each position's place in `nodes`.
    """
    found = np.empty(offsets[-1], np.int64), np.empty(offsets[-1], np.int32)
    launch(
        _draw,
        split_rows(offsets, int(offsets[-1]), 16),
        (1,),
        nodes,
        starts,
        degrees,
        offsets,
        key,
        *found,
    )
    return found


@inlined
def _upcoming(places, nth):
    return places[np.uint64(min(nth + _AHEAD, len(places) - 1))]


def _look_up_edges(part, first, last, tile, positions, columns, edge_ids, senders, ids):
    for nth in range(first, last):
        prefetch_item(columns, _upcoming(positions, nth))
        senders[nth] = columns[positions[nth]]
        if edge_ids is not None:
            prefetch_item(edge_ids, _upcoming(positions, nth))
            ids[nth] = edge_ids[positions[nth]]


def look_up_edges(
    positions: np.ndarray, columns: np.ndarray, edge_ids: np.ndarray | None
) -> tuple[np.ndarray, Any]:
    """Their senders, and their ids if there are any."""
    senders = np.empty(len(positions), np.int32)
    ids = None if edge_ids is None else np.empty(len(positions), np.int64)
    launch(
        _look_up_edges,
        split_evenly(len(positions), 8),
        (1,),
        positions,
        columns,
        edge_ids,
        senders,
        ids,
    )
    return senders, ids


def _look_up_nodes(
    part, first, last, tile, nodes, offsets, all_lack_loop, starts, degrees, lack_loop
):
    for nth in range(first, last):
        prefetch_item(offsets, _upcoming(nodes, nth))
        prefetch_item(all_lack_loop, _upcoming(nodes, nth))
        node = nodes[nth]
        starts[nth], degrees[nth] = offsets[node], offsets[node + 1] - offsets[node]
        lack_loop[nth] = all_lack_loop[node]


def look_up_nodes(
    nodes: np.ndarray, offsets: np.ndarray, lacks_loop: np.ndarray
) -> list[np.ndarray]:
    """Where their edges start, how many there are, and whether none is a loop."""
    found = [np.empty(len(nodes), kind) for kind in (np.int64, np.int64, bool)]
    launch(_look_up_nodes, split_evenly(len(nodes), 8), (1,), nodes, offsets, lacks_loop, *found)
    return found


def _number(senders, nodes, count, numbers):
    for place in range(count):
        numbers[np.uint64(nodes[place])] = place + 1
    for nth in range(len(senders)):
        prefetch_item(numbers, _upcoming(senders, nth))
        sender = np.uint32(senders[nth])
        known = numbers[sender]
        # No branch, as a sender is about as often new as not.
        nodes[np.uint64(count)] = sender
        count += known == 0
        known = count if known == 0 else known
        numbers[sender], senders[nth] = known, known - 1
    if count > len(numbers) // 32:
        for node in range(len(numbers)):
            numbers[node] = 0
    else:
        for place in range(count):
            numbers[np.uint64(nodes[place])] = 0
    return count


def number(senders: np.ndarray, targets: np.ndarray, zeros: np.ndarray) -> np.ndarray:
    """The targets and then the other senders. Each sender becomes its place among those.

    `zeros` has one for each node of the graph, and is as it was afterwards.
    """
    nodes = np.empty(len(targets) + min(len(senders), len(zeros)) + 1, np.int64)
    nodes[: len(targets)] = targets
    return nodes[: run_whole(_number, senders, nodes, len(targets), zeros)]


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
    run_whole(_file, source, target, first_id, rows.start, rows.stop, cursors, columns, edge_ids)
