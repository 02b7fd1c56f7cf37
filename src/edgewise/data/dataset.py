"""`ew.load_dataset`: data as tensors, for those who write their own training loop."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from edgewise.data.graph_data import Data, Level
from edgewise.data.preparation import ColumnPlan, prepare_labels
from edgewise.data.readers.reading import read
from edgewise.data.split_plan import SplitPlan
from edgewise.graph import Graph

UNLABELLED = -1


@dataclass(frozen=True)
class Dataset:
    name: str
    graph: Graph  # undirected: each pair is there in both directions. Many graphs are one batch
    x: Tensor  # [nodes, features], dense or sparse
    edge_x: Tensor | None
    labels: Tensor  # a place in `classes`, or UNLABELLED; without classes, [rows, targets] with NaN
    classes: list[str]  # none for numbers, or for several targets
    split: dict[str, Tensor]  # the labelled members of "train", "validation" and "test"
    per: Level  # what has a label


def load_dataset(
    name_or_path: str | Path | Data, seed: int = 0, *, target: str | Sequence[str] = ()
) -> Dataset:
    """Features, labels and a split as tensors. `seed` picks the split.

    Args:
        name_or_path: what `ew.read` takes as a data set, or what it gives.
        target: the columns to predict, unless the format has labels of its own.
    """
    data = name_or_path if isinstance(name_or_path, Data) else read(name_or_path)
    if not target and not data.targets:
        raise ValueError(f"{data.name!r} sets no labels apart; name a column with target=")
    columns = ColumnPlan([target] if isinstance(target, str) else target)
    prepared = prepare_labels(data, None, columns, SplitPlan(seed=seed))
    inputs, truth = prepared.inputs, prepared.truth
    classes = (len(prepared.targets) == 1 and prepared.targets[0].classes) or []
    labels = (
        np.nan_to_num(truth[:, 0], nan=UNLABELLED).astype(np.int64)
        if classes
        else truth.astype(np.float32)
    )
    return Dataset(
        inputs.data.name,
        inputs.data.graph,
        inputs.x,
        None if inputs.edge_x is None else inputs.edge_x[inputs.data.edge_rows],
        torch.from_numpy(labels),
        classes,
        {part: torch.from_numpy(rows) for part, rows in prepared.split.items()},
        prepared.per,
    )
