"""Each node's likeliest new links, without a nodes × nodes matrix."""

import numpy as np
import torch

from edgewise._scratch import STEP, stretches
from edgewise.tasks.problems.neighbours import Neighbours
from edgewise.tasks.problems.pair_model import Factors

MOST_EXACT = 30_000  # nodes
_POOL = 2000


def top_links(
    factors: Factors, neighbours: Neighbours, count: int, side: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs and their logits, node by node and best first.

    Common neighbours only ever raise a logit. So the best pairs are among those with the best dot
    products and those with a common neighbour. In a large graph, the first kind is sought only
    among the nodes of highest degree. With `side`, only pairs that run across are listed.
    """
    factors, nodes = Factors(*(part.cpu() for part in factors)), len(factors.left)
    pool = np.sort(
        np.argsort(-neighbours.degrees, kind="stable")[
            : nodes if nodes <= MOST_EXACT else max(_POOL, count)
        ]
    )
    in_pool, pooled = np.full(nodes, -1), factors.right[pool].T
    in_pool[pool] = np.arange(len(pool))
    found = []
    for rows in stretches(neighbours.reach() + len(pool), STEP):
        own, known = np.arange(rows.start, rows.stop), neighbours.links[rows]
        dots = factors.left[rows] @ pooled
        for row, column in [known.nonzero(), (own - rows.start, own)]:
            dots[row[in_pool[column] >= 0], in_pool[column][in_pool[column] >= 0]] = -torch.inf
        if side is not None:
            dots[side[rows, None] == side[pool]] = -torch.inf
        best, places = (part.numpy() for part in dots.topk(min(count, len(pool))))

        row, column, features = neighbours.two_hops(rows)
        near = factors.logits(np.stack([own[row], column], 1), features).numpy()
        kept = np.flatnonzero((near >= best[row, -1]) & (own[row] != column) & (side is None))
        kept = kept[~known[row[kept], column[kept]]] if len(kept) else kept
        sources = np.append(own[row[kept]], own.repeat(best.shape[1]))
        keys, logits = (
            sources * nodes + np.append(column[kept], pool[places]),
            np.append(near[kept], best),
        )
        keys, first = np.unique(
            keys, return_index=True
        )  # a pair of both kinds keeps its full logit
        order = np.lexsort([-logits[first], keys // nodes])
        keys, logits = keys[order], logits[first][order]
        ranks = np.arange(len(keys)) - np.searchsorted(keys // nodes, keys // nodes)
        is_kept = (ranks < count) & (logits > -np.inf)
        found.append((np.stack(np.divmod(keys[is_kept], nodes), 1), logits[is_kept]))
    pairs, scores = zip(*found, strict=True)
    return np.concatenate(pairs), np.concatenate(scores)
