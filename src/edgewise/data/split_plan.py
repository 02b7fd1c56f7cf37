"""Which split a run gets, and which rows must stay together in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from edgewise import wl
from edgewise.data import chemistry, splits
from edgewise.data.graph_data import Data, Level, Split, row_codes
from edgewise.data.splits import FOLDS, PARTS
from edgewise.data.table import Column, Table

_SHARES = {"node": (0.6, 0.2, 0.2), "graph": (0.8, 0.1, 0.1), "edge": (0.85, 0.05, 0.1)}
_USUAL_COLUMNS = "split", "set", "subset", "partition", "fold"


@dataclass(frozen=True)
class SplitPlan:
    """`ew.fit` describes these. `fold` is the one of `folds` that tests."""

    split: str | Mapping[str, Any] | None = None
    time: str | None = None
    shares: Sequence[float] | None = None
    folds: int | None = None
    fold: int = 0
    seed: int = 0

    def __post_init__(self) -> None:
        shares = self.shares
        if shares is not None and not (
            len(shares) == 3 and np.isfinite(shares).all() and min(shares[:2]) > 0 <= shares[2]
        ):
            raise ValueError(
                "the shares are three numbers, such as 60,20,20, and only the last may be 0"
            )
        if self.folds is not None and self.folds < 3:
            raise ValueError(
                "at least 3 folds are needed: one tests, one validates and the rest train"
            )
        if self.time is not None and self.split is not None:
            raise ValueError("give --split or --time, not both")
        is_dealt = self.time is None and self.split in (None, "random", "scaffold")
        if self.folds and (shares or not is_dealt):
            raise ValueError("--folds goes with a random or a scaffold split, and without --shares")

    def column(self, table: Table) -> str | None:
        """The column that the split follows."""
        if self.time is not None:
            return table.require(self.time)
        if isinstance(self.split, str) and self.split not in ("random", "scaffold"):
            return table.require(self.split)
        if self.split is None and not self.folds and not self.shares:
            usual = filter(None, map(table.find, _USUAL_COLUMNS))
            return next((name for name in usual if splits.names_parts(table, name)), None)
        return None

    def divide(
        self,
        data: Data,
        per: Level,
        rows: np.ndarray,
        strata: np.ndarray,
        groups: np.ndarray | None = None,
    ) -> tuple[Split, str]:
        """The parts of these rows, and how they came about."""
        given, how = self._given(data, per)
        if given is None:
            groups = self._groups(data, per, rows) if groups is None else groups
            places, how = self._made(
                data, per, rows, strata, np.unique(groups, return_inverse=True)[1]
            )
        else:
            places = {part: np.flatnonzero(np.isin(rows, given.get(part, []))) for part in PARTS}
            if not len(places["validation"]) and len(train := places["train"]) > 1:
                inner = splits.at_random(
                    np.arange(len(train)), strata[train], (0.85, 0.15, 0), self.seed
                )
                places |= {part: train[inner[part]] for part in PARTS[:2]}
                how += ", with validation rows taken from training"
        for part in PARTS[:2]:
            if not len(places[part]):
                raise ValueError(
                    f"of the {len(rows):,} {per}s with a label, "
                    f"none is left for the {part} set ({how})"
                )
        return {part: rows[chosen] for part, chosen in places.items() if len(chosen)}, how

    def _given(self, data: Data, per: Level) -> tuple[Split | None, str]:
        table = data.tables[per]
        if isinstance(self.split, Mapping):
            return _checked(self.split, table.rows), "as given"
        if self.time is None and (name := self.column(table)):
            return splits.by_column(table, name), f"by the column {name!r}"
        is_free = (self.split, self.time, self.shares, self.folds) == (None,) * 4
        if is_free and data.splits and per == ("node" if data.graphs is None else "graph"):
            return _checked(data.splits[self.seed % len(data.splits)], table.rows), "as published"
        return None, ""

    def _made(
        self, data: Data, per: Level, rows: np.ndarray, strata: np.ndarray, groups: np.ndarray
    ) -> tuple[Split, str]:
        shares = np.divide(self.shares or _SHARES[per], sum(self.shares or [1])).tolist()
        if not len(rows):
            raise ValueError(f"no {per} has a label")
        if self.time is not None:
            moments = _moments(data.tables[per], self.time, rows)
            if per == "edge":  # a pair dates from its first row
                first = np.full(groups.max() + 1, np.inf)
                np.minimum.at(first, groups, moments)
                moments = first[groups]
            return splits.in_order(
                np.unique(moments, return_inverse=True)[1], shares
            ), f"by {self.time!r}, oldest first"
        how = "by scaffold" if self.split == "scaffold" else "at random"
        is_custom = data.in_folds and per == "graph" and self.split is None and not self.shares
        if self.folds or is_custom:
            # By custom, ten seeds in a row are one cross-validation.
            seed, fold = (self.seed, self.fold) if self.folds else divmod(self.seed, FOLDS)
            parts = splits.folds(groups, strata, self.folds or FOLDS, seed)
            if self.folds and len(parts) < self.folds:
                raise ValueError(
                    f"{self.folds} folds need as many {per}s, and there are {len(parts)}"
                )
            return splits.around_fold(
                parts, fold, np.arange(len(rows))
            ), f"{how}, fold {fold % len(parts) + 1} of {len(parts)}"
        if self.split == "scaffold":
            return splits.large_first(groups, shares, self.seed), how
        return splits.at_random(groups, strata, shares, self.seed), how

    def _groups(self, data: Data, per: Level, rows: np.ndarray) -> np.ndarray:
        if self.split == "scaffold" and data.smiles is None:
            raise ValueError("a scaffold split needs molecules")
        if data.smiles is not None:  # the same molecule in two parts would be a leak
            smiles = data.smiles[rows]
            return Column.of_text(
                map(chemistry.scaffold, smiles) if self.split == "scaffold" else smiles
            ).codes
        if (
            per == "node"
            and data.members is not None
            and len(np.unique(data.members[rows])) >= FOLDS
        ):
            return data.members[rows]
        return rows // 2 if per == "graph" and data.in_folds and _comes_in_pairs(data) else rows


def _checked(given: Mapping[str, Any], count: int) -> Split:
    if unknown := set(given) - set(PARTS):
        raise ValueError(f"a split has the parts {', '.join(PARTS)}, not {min(unknown)!r}")
    split = {}
    for part, rows in given.items():
        rows = np.asarray(rows)
        is_mask = rows.dtype == bool and rows.shape == (count,)
        if (
            not is_mask
            and rows.size
            and not (rows.dtype.kind in "iu" and 0 <= rows.min() <= rows.max() < count)
        ):
            raise ValueError(f"the {part} set needs row numbers from 0 to {count - 1}, or a mask")
        split[part] = np.flatnonzero(rows) if is_mask else np.unique(rows).astype(np.int64)
    if len(
        shared := np.flatnonzero(np.bincount(np.concatenate([[-1], *split.values()]) + 1)[1:] > 1)
    ):
        raise ValueError(
            f"{len(shared):,} rows are in more than one part of the split, such as row {shared[0]}"
        )
    return split


def _moments(table: Table, wanted: str, rows: np.ndarray) -> np.ndarray:
    name = table.require(wanted)
    style = table.date_style(name)
    moments = (table.seconds(name, style) if style else table.numbers(name, " or a date"))[rows]
    if np.isnan(moments).any():
        raise ValueError(
            f"{table.where(rows[np.isnan(moments).argmax()])} has no {name!r} to split by"
        )
    return moments


def _comes_in_pairs(data: Data) -> bool:
    """Whether graphs 2i and 2i + 1 always look the same to 1-WL, as in EXP.

    A model that had learnt one of such a pair would know its answer for the other.
    """
    sizes = data.graph.graph_index.bincount(minlength=data.graph.num_graphs)
    if not torch.equal(sizes[::2], sizes[1::2]):
        return False
    colors = row_codes(np.zeros(data.nodes.rows), *data.nodes.columns.values())
    classes = wl.classes(data.graph, torch.from_numpy(colors))
    return torch.equal(classes[::2], classes[1::2])
