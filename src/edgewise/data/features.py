"""Which columns become features."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from edgewise.data.encoders import Category, Encoder
from edgewise.data.graph_data import Data, Level, Place
from edgewise.data.kinds import choose_encoder, remark
from edgewise.data.splits import generator
from edgewise.data.table import Column, Table, no_such_column, quoted

_DEGREE, _BINS_PER_DOUBLING = "(degree)", 4
_MOST_FITTED = 1 << 20  # rows


@dataclass(frozen=True)
class Encoding:
    encoders: dict[Place, Encoder]
    weight: str | None
    is_dense: bool
    remarks: dict[Place, str] = field(default_factory=dict)  # on all columns; these are not saved

    def saved(self) -> dict[str, Any]:
        columns = [
            {"table": per, "column": name, **each.saved()}
            for (per, name), each in self.encoders.items()
        ]
        return {"columns": columns, "weight": self.weight, "is_dense": self.is_dense}

    @staticmethod
    def loaded(columns: list[dict[str, Any]], weight: str | None, is_dense: bool) -> "Encoding":
        def entry(table: Level, column: str, **fields: Any) -> tuple[Place, Encoder]:
            return (table, column), Encoder.loaded(**fields)

        return Encoding(dict(entry(**column) for column in columns), weight, is_dense)

    @property
    def has_features(self) -> bool:
        """Otherwise nodes get their degrees, or ones."""
        return any(per != "edge" and name != _DEGREE for per, name in self.encoders)

    def tables(self, data: Data) -> dict[Level, Table]:
        """With just the columns that are features, under their names in training."""
        given = data.tables
        if ("node", _DEGREE) in self.encoders:
            given["node"] = _degrees(data)
        found: dict[Level, dict[str, Column]] = {per: {} for per in given}
        for per, name in self.encoders:
            table, own_name = self._column(given, per, name)
            found[per][name] = table.columns[own_name]
        return {per: replace(table, columns=found[per]) for per, table in given.items()}

    def blocks(self, per: Level, table: Table) -> list[Any]:
        """Each column's features, dense or sparse."""
        return [self.encoders[per, name].encode(table, name) for name in table]

    def novelties(self, data: Data) -> list[str]:
        """The categories here that training had not kept."""
        notes = []
        for (per, name), encoder in self.encoders.items():
            if isinstance(encoder, Category) and name != _DEGREE:
                table, found = self._column(data.tables, per, name)
                if words := encoder.unknown(table.columns[found]):
                    notes.append(
                        f"The column {found!r} has values that were rare or absent in training, "
                        f"which count as gaps: {quoted(words)}"
                    )
        return notes

    def _column(self, tables: Mapping[Level, Table], per: Level, name: str) -> tuple[Table, str]:
        found = tables[per].find(name) if per in tables else None
        if found is None:
            lacking = [
                n for p, n in self.encoders if p == per and not (p in tables and tables[p].find(n))
            ]
            raise ValueError(
                f"the model was trained with {per} columns that this input lacks: "
                f"{quoted(lacking or [name])}"
            )
        return tables[per], found


def locate(
    data: Data, wanted: str, among: Collection[Level] = ("graph", "node", "edge")
) -> list[Place]:
    """Every column of this name."""
    tables = {per: table for per in among if (table := data.tables.get(per))}
    places = [(per, name) for per, table in tables.items() if (name := table.find(wanted))]
    if not places:
        if wanted in data.roles.values():
            raise ValueError(f"the column {wanted!r} holds ids, so it is no feature and no target")
        names = [name for table in tables.values() for name in table if not name.startswith("(")]
        raise no_such_column(wanted, " or ".join({repr(t.name): 0 for t in tables.values()}), names)
    return places


def fit_encoding(
    data: Data,
    graphs: np.ndarray | None,
    left_out: Mapping[Place, str],
    asked: Collection[Place] = (),
    categorical: Collection[Place] = (),
) -> Encoding:
    """Fitted to these graphs, or to the whole of a graph whose nodes are to be predicted.

    Of a very long table, a sample is enough.

    Args:
        left_out: columns that are no features, each with the reason.
        asked: in a table of which any column is named here, only those are features.
    """
    rows = {
        per: np.sort(generator(0).choice(table.rows, _MOST_FITTED, False))
        if table.rows > 2 * _MOST_FITTED
        else None
        for per, table in data.tables.items()
    }
    if graphs is not None:
        assert data.members is not None
        is_chosen = np.isin(data.members, graphs)
        edges = np.flatnonzero(is_chosen[data.pairs[:, 0]])
        rows = {"node": np.flatnonzero(is_chosen), "edge": edges, "graph": graphs}

    def choice(per: Level, name: str) -> Encoder | str:
        is_optional = name in data.optional and per == "graph"
        is_limited = any(other == per for other, _ in asked) and not name.startswith("(")
        if (per, name) not in asked and (is_optional or is_limited):
            return "not named by --features"
        return choose_encoder(
            data.tables[per], name, rows[per], (per, name) in asked, (per, name) in categorical
        )

    places = [(per, name) for per, table in data.tables.items() for name in table]
    choices = {place: left_out.get(place) or choice(*place) for place in places}
    if graphs is not None and all(
        isinstance(c, str) for (per, _), c in choices.items() if per == "node"
    ):
        degrees = _degrees(data).columns[_DEGREE].as_text()
        choices["node", _DEGREE] = Category.fit(degrees, 1)
    encoders = {place: each for place, each in choices.items() if isinstance(each, Encoder)}
    remarks = {place: remark(each) for place, each in choices.items()}
    weight = data.weight if data.weight and ("edge", data.weight) in encoders else None
    if weight is not None and remarks["edge", weight].startswith("number"):
        is_signed = bool((data.edges.numbers(weight) < 0).any())
        remarks["edge", weight] += (
            ", but no weight, as some are negative" if is_signed else ", and the weight"
        )
        weight = None if is_signed else weight
    else:
        weight = None
    return replace(Encoding(encoders, weight, graphs is not None), remarks=remarks)


def _degrees(data: Data) -> Table:
    bins = np.floor(_BINS_PER_DOUBLING * np.log2(data.graph.in_degree().numpy() + 1))
    return replace(data.nodes, columns={**data.nodes.columns, _DEGREE: Column(bins)})
