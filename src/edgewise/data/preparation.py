"""From data and a user's choices to targets, a split and an encoding."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from edgewise.data import splits
from edgewise.data.features import Encoding, fit_encoding, locate
from edgewise.data.graph_data import Data, Level, Place, Split
from edgewise.data.inputs import Inputs
from edgewise.data.leaks import find_leaks
from edgewise.data.links import LinkSplit, split_links
from edgewise.data.split_plan import SplitPlan
from edgewise.data.table import quoted
from edgewise.data.targets import Target, read_target

_NUMBER_STRATA = 10


def _places(data: Data, names: Sequence[str]) -> set[Place]:
    return {place for name in names for place in locate(data, name)}


@dataclass(frozen=True)
class ColumnPlan:
    """`ew.fit` describes these."""

    targets: Sequence[str] = ()
    features: Sequence[str] = ()
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    has_usual_gaps: bool = True  # whether N/A and the like in a target are no class

    def encoding(
        self, data: Data, graphs: np.ndarray | None, left_out: dict[Place, str]
    ) -> Encoding:
        asked, ignored, categorical = (
            _places(data, names) for names in (self.features, self.ignore, self.categorical)
        )
        parts = {
            (per, name): "it names a split"
            for per, table in data.tables.items()
            for name in table
            if splits.names_parts(table, name)
        }
        left_out = parts | dict.fromkeys(ignored, "ignored") | left_out
        return fit_encoding(data, graphs, left_out, asked, categorical)


@dataclass(frozen=True, eq=False)
class Prepared:
    per: Level  # what is predicted; "edge" for links and embeddings
    encoding: Encoding
    inputs: Inputs
    split: Split
    how_split: str
    targets: list[Target] = field(default_factory=list)
    truth: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # [rows, targets], with NaN
    links: LinkSplit | None = None


def prepare_links(data: Data, columns: ColumnPlan, plan: SplitPlan) -> Prepared:
    links = split_links(data, plan)
    left_out: dict[Place, str] = {
        ("edge", name): "a new link would have none" for name in data.edges
    }
    encoding = columns.encoding(links.messages, None, left_out)
    return Prepared(
        "edge", encoding, Inputs(links.messages, encoding), links.rows, links.how, links=links
    )


def prepare_labels(data: Data, task: str | None, columns: ColumnPlan, plan: SplitPlan) -> Prepared:
    per, names = _target_columns(data, columns.targets or data.targets)
    table = data.tables[per]
    targets, values = zip(
        *(read_target(table, n, task, columns.has_usual_gaps) for n in names), strict=True
    )
    truth = np.stack(values, axis=1)
    if per == "graph":
        truth[~data.is_readable] = np.nan
    rows = np.flatnonzero(~np.isnan(truth).all(1))
    split, how = plan.divide(data, per, rows, _strata(targets[0], truth[rows, 0]))
    fitted = [target.fitted(truth[split["train"], n]) for n, target in enumerate(targets)]

    asked, ignored = (_places(data, names) for names in (columns.features, columns.ignore))
    optional: set[Place] = {("graph", name) for name in data.optional}
    unused = ignored | optional - asked
    found = find_leaks(data, per, fitted, truth, split["train"], unused)
    left_out = {
        place: f"it {text}"
        for place, text in found.items()
        if text.startswith("copies") and place not in asked
    }
    left_out |= {(per, name): "a label" for name in data.targets if name in table.columns}
    left_out |= {(per, name): "the target" for name in names}
    if name := plan.column(table):
        left_out[per, name] = "it makes the split"
    encoding = columns.encoding(data, split["train"] if per == "graph" else None, left_out)
    warnings = {
        place: (
            f"{encoding.remarks[place]}. Warning: it {text}; if it is not known beforehand, "
            "--ignore it"
        )
        for place, text in found.items()
        if place in encoding.encoders
    }
    encoding = replace(encoding, remarks=encoding.remarks | warnings)
    return Prepared(per, encoding, Inputs(data, encoding), split, how, fitted, truth)


def _target_columns(data: Data, wanted: Sequence[str]) -> tuple[Level, list[str]]:
    if not wanted:
        names = [
            n for per, table in data.tables.items() if per != "edge" for n in table if n[0] != "("
        ]
        among = f" among {quoted(names, 12)}" if names else ""
        raise ValueError(f"name a --target{among}, or pass --task links or --task embeddings")
    for name in wanted:
        if data.edges.find(name) and not any(
            t.find(name) for t in data.tables.values() if t is not data.edges
        ):
            raise ValueError(
                f"{name!r} is a column of the edges, and a target belongs to nodes or graphs"
            )
    places = dict.fromkeys(locate(data, name, ("graph", "node"))[0] for name in wanted)
    levels = {per for per, _ in places}
    if len(levels) > 1:
        raise ValueError("the targets must all belong to nodes, or all to graphs")
    return levels.pop(), [name for _, name in places]


def _strata(target: Target, values: np.ndarray) -> np.ndarray:
    """Classes, or ranges of a number."""
    if target.classes is None and not np.isnan(values).all():
        count = min(_NUMBER_STRATA, len(values) // 20)
        return np.searchsorted(np.nanquantile(values, np.arange(1, count) / max(1, count)), values)
    return np.nan_to_num(values, nan=-1)
