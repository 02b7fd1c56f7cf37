"""Pairs of nodes: those that are linked, and others to tell them from."""

from typing import NamedTuple

import numpy as np

from edgewise.data.graph_data import Data, Split
from edgewise.data.split_plan import SplitPlan
from edgewise.data.splits import generator

_MOST_HELD_OUT = 100_000  # links that are scored in a part


def pair_keys(pairs: np.ndarray, nodes: int) -> np.ndarray:
    """Equal for a pair and its reverse."""
    return np.minimum(*pairs.T).astype(np.int64) * nodes + np.maximum(*pairs.T)


def is_among(keys: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    return np.searchsorted(ordered, keys, "right") > np.searchsorted(ordered, keys)


def receiving_side(data: Data) -> np.ndarray | None:
    """If no node is both a source and a target, as with users and items, which are the targets."""
    is_target = np.zeros(data.nodes.rows, bool)
    is_target[data.pairs[:, 1]] = True
    is_two_sided = 1 < is_target.sum() < len(data.pairs) and not is_target[data.pairs[:, 0]].any()
    return is_target if is_two_sided and len(np.unique(data.pairs[:, 0])) > 1 else None


class Unlinked(NamedTuple):
    """The pairs that may be taken as having no link."""

    nodes: int
    barred: np.ndarray  # sorted keys
    side: np.ndarray | None  # from `receiving_side`; a pair then runs across

    def draw(self, count: int, chance: np.random.Generator) -> np.ndarray:
        """Different ones, drawn evenly. There are fewer if no more exist."""
        ends = (
            [np.arange(self.nodes)] * 2
            if self.side is None
            else [*map(np.flatnonzero, (~self.side, self.side))]
        )
        if len(ends[0]) * len(ends[1]) < 8 * (count + len(self.barred)):
            return self._allowed(
                chance.permutation(np.stack(np.meshgrid(*ends), 2).reshape(-1, 2))
            )[:count]
        pairs = np.empty((0, 2), np.int64)
        while len(pairs) < count:
            drawn = np.stack([chance.choice(each, count + 16) for each in ends], axis=1)
            pairs = self._allowed(np.concatenate([pairs, drawn]))
        return pairs[:count]

    def _allowed(self, pairs: np.ndarray) -> np.ndarray:
        keys, first = np.unique(pair_keys(pairs, self.nodes), return_index=True)
        pairs = pairs[np.sort(first[~is_among(keys, self.barred)])]
        return pairs[pairs[:, 0] != pairs[:, 1]]


class LinkSplit(NamedTuple):
    rows: Split  # of the edge table
    messages: Data  # with the training edges only
    linked: dict[str, np.ndarray]  # for each part, the pairs that it is scored on
    unlinked: dict[str, np.ndarray]
    for_training: Unlinked
    how: str


def split_links(data: Data, plan: SplitPlan) -> LinkSplit:
    """A pair is in one part with all its rows, in either direction. Loops are never held out."""
    if data.graphs is not None:
        raise ValueError("links and embeddings are learnt on one graph, and this input has many")
    if plan.split == "scaffold":
        raise ValueError("a scaffold split needs molecules")
    nodes, is_loop = data.nodes.rows, data.pairs[:, 0] == data.pairs[:, 1]
    keys, rows = pair_keys(data.pairs, nodes), np.flatnonzero(~is_loop)
    split, how = plan.divide(data, "edge", rows, np.zeros(len(rows)), keys[rows])
    seen = np.empty(0, np.int64)
    for part in reversed(split):  # a given split may hold a pair twice, and the later part has it
        split[part] = split[part][~np.isin(keys[split[part]], seen)]
        seen = np.append(seen, keys[split[part]])
        if not len(split[part]):
            raise ValueError(f"every link of the {part} set is also in a later part")

    chance, linked = generator(plan.seed), {}
    for part, chosen in split.items():
        distinct = np.unique(data.pairs[chosen].astype(np.int64) @ [nodes, 1])
        distinct = chance.permutation(distinct)[:_MOST_HELD_OUT]
        linked[part] = np.stack(np.divmod(distinct, nodes), axis=1)
    wanted = np.array([len(pairs) for pairs in linked.values()])
    free = Unlinked(nodes, np.unique(keys), receiving_side(data))
    drawn = free.draw(int(wanted.sum()), chance)
    if len(drawn) < len(wanted):
        raise ValueError(
            "nearly all pairs of nodes are linked, so there is nothing to tell links from"
        )
    counts = 1 + (wanted - 1) * (len(drawn) - len(wanted)) // max(1, wanted.sum() - len(wanted))
    unlinked = dict(zip(linked, np.split(drawn, counts.cumsum()[:-1]), strict=True))
    # Held-out pairs of both kinds are barred alike, so training cannot tell which is which.
    held_out = [pair_keys(pairs, nodes) for part, pairs in unlinked.items() if part != "train"]
    messages = data.with_edges(np.union1d(split["train"], np.flatnonzero(is_loop)))
    return LinkSplit(
        split,
        messages,
        linked,
        unlinked,
        free._replace(barred=np.unique(np.concatenate([keys, *held_out]))),
        how,
    )
