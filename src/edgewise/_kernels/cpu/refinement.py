"""Colour refinement by splitting classes, in O(edges × log nodes) and without hashing.

Each class in turn is a splitter: nodes that hear from it unequally often are parted. Of the two
halves of a class, the smaller gets the new number, and so a turn of its own.
"""

import numpy as np

from edgewise._kernels.cpu.compiler import inlined, run_whole
from edgewise._kernels.cpu.rows import csr_of
from edgewise._kernels.structure import Edges

_ALONE = -1  # in `heard`, for a node whose class cannot split


@inlined
def _split_off(nodes, count, colors, order, places, starts, ends, marked, heard, num_colors):
    """Part these nodes from the rest of their classes. A class is a run of `order`."""
    for nth in range(count):
        node = nodes[nth]
        front = starts[colors[node]] + marked[colors[node]]
        displaced = order[front]
        order[places[node]], places[displaced] = displaced, places[node]
        order[front], places[node] = node, front
        marked[colors[node]] += 1
    for nth in range(count):
        old, new = colors[nodes[nth]], np.uint32(num_colors)
        middle = starts[old] + marked[old]
        marked[old] = 0
        if middle == starts[old] or middle == ends[old]:
            continue
        if middle - starts[old] <= ends[old] - middle:
            starts[new], ends[new], starts[old] = starts[old], middle, middle
        else:
            starts[new], ends[new], ends[old] = middle, ends[old], middle
        for place in range(starts[new], ends[new]):
            colors[order[place]] = new
        for color in old, new:
            if ends[color] - starts[color] == 1:
                heard[order[starts[color]]] = _ALONE
        num_colors += 1
    return num_colors


def _refine(offsets, receivers, colors, order, places, starts, ends, marked, heard, touched,
            num_colors):  # fmt: skip
    splitter = 0
    while splitter < num_colors:
        count = 0
        for place in range(starts[splitter], ends[splitter]):
            for position in range(offsets[order[place]], offsets[order[place] + 1]):
                receiver = receivers[position]
                if heard[receiver] == 0:
                    touched[count] = receiver
                    count += 1
                heard[receiver] += heard[receiver] != _ALONE
        # Those that heard at least once, then at least twice, and so on.
        while count:
            num_colors = _split_off(
                touched, count, colors, order, places, starts, ends, marked, heard, num_colors
            )
            left = 0
            for nth in range(count):
                heard[touched[nth]] -= heard[touched[nth]] != _ALONE
                if heard[touched[nth]] > 0:
                    touched[left] = touched[nth]
                    left += 1
            count = left
        splitter += 1


def refine(edges: Edges, labels: np.ndarray) -> np.ndarray:
    """The coarsest stable colouring that respects `labels`."""
    _, colors, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    # Unsigned, which spares Numba's test for a negative index.
    order, colors = colors.argsort(kind="stable").astype(np.uint32), colors.astype(np.uint32)
    places, starts, ends, marked, touched = np.zeros((5, len(colors)), np.uint32)
    counters = marked, np.zeros(len(colors), np.int64), touched
    places[order] = np.arange(len(order))
    ends[: len(sizes)] = sizes.cumsum()
    starts[: len(sizes)] = sizes.cumsum() - sizes
    offsets, receivers, _ = (part.numpy() for part in csr_of(edges.reversed()))
    arguments = (
        offsets,
        receivers.view(np.uint32),
        colors,
        order,
        places,
        starts,
        ends,
        *counters,
        len(sizes),
    )
    run_whole(_refine, *arguments)
    return colors
