"""Deciding what a column holds."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from edgewise.data import spelling
from edgewise.data.encoders import IDEOGRAPH, Category, Date, Encoder, Number, Text, Vector
from edgewise.data.graph_data import Data, Place
from edgewise.data.table import Column, Table

_ID_NAME = re.compile(r"(^|[\W_])(?i:id|uuid|guid|idx|key)$|[a-z](Id|ID)$|^(index|Unnamed: \d+)$")
_CODE_NAME = re.compile(r"(^|[\W_])(type|kind|category|class|code|zip|group|relation)$", re.I)
_PARTED = re.compile(rf"[\s,;|{IDEOGRAPH}]")
_ADVICE = "; correct it, name it with --missing, or name the column with --categorical or --ignore"
_FEW, _COLUMNS_SHOWN = 20, 30


def number_share(column: Column) -> float:
    """Of the different cells, how many are numbers. A leading zero marks codes, and gives 0."""
    if column.numbers is not None:
        return 1.0
    sample = column.words[:: max(1, len(column.words) // 5000)]
    filled = [word for word in sample if not spelling.is_gap(word)]
    if not filled or any(re.fullmatch(r"0\d+", word) for word in filled):
        return 0.0
    return sum(map(spelling.is_number, filled)) / len(filled)


def holds_numbers(column: Column) -> bool:
    """A few other cells among many different numbers are mistakes, and not more categories."""
    share = number_share(column)
    return share == 1 or (share >= 0.8 and len(column.words) > _FEW // 2)


def _is_id(name: str, values: np.ndarray) -> bool:
    """Integers that differ in every row, and are named as ids are or number the rows."""
    if len(values) < 3 or len(np.unique(values[:1000])) < 0.95 * len(values[:1000]):
        return False
    is_numbering = len(values) >= _FEW and np.ptp(values) + 1 == len(np.unique(values)) == len(
        values
    )
    return bool(_ID_NAME.search(name)) or (is_numbering and values.min() in (0, 1))


def choose_encoder(
    table: Table, name: str, rows: np.ndarray | None, is_asked: bool, is_categorical: bool
) -> Encoder | str:
    """An encoder that is fitted to these rows, or the reason to leave the column out."""
    whole = table.columns[name]
    column = whole if rows is None else whole.take(rows)
    chosen = slice(None) if rows is None else rows
    if column.is_matrix:
        return Vector.fit(column)
    if whole.kind == "category":  # the format lists the values, so all rows may be looked at
        return _varied(Category.fit(whole.as_text(), 1), whole.as_text())
    if not is_categorical and holds_numbers(whole):
        everywhere = table.numbers(name, _ADVICE)
        values = everywhere[chosen]
        known = values[np.isfinite(values)]
        if not len(known) or (known.min() == known.max() and len(known) == len(values)):
            return "the same in every row" if len(known) else "empty"
        is_whole = bool((known == known.round()).all())
        if is_whole and not is_asked and _is_id(name, everywhere[np.isfinite(everywhere)]):
            return "an id"
        if not (is_whole and (_ID_NAME.search(name) or _CODE_NAME.search(name))):
            return replace(Number.fit(values), has_decimal_comma=whole.mark == ",")
    elif not is_categorical and (style := table.date_style(name)):
        seconds = table.seconds(name, style)[chosen]
        return Date.fit(seconds, style) if np.isfinite(seconds).any() else "empty"
    column = column.as_text()
    filled, distinct = int((column.codes >= 0).sum()), len(column.words)
    if not filled:
        return "empty"
    sample = column.words[:: max(1, distinct // 1000)]
    is_parted = sum(bool(_PARTED.search(word)) for word in sample) > len(sample) / 2
    if (
        is_parted
        and not is_categorical
        and distinct > min(filled / 2, max(_FEW, filled / 20), 1000)
    ):
        text = Text.fit(column)
        return text if text.words else "no word of it is in two rows"
    is_varied = len({*map(spelling.category, sample)}) > 2
    if is_varied and distinct >= 0.9 * filled and not (is_asked or is_categorical):
        return "an id, or different in nearly every row"
    return _varied(Category.fit(column, 2), column)


def _varied(category: Category, column: Column) -> Encoder | str:
    if len(column.words) == 1 and (column.codes == 0).all():
        return "the same in every row"
    return category if category.values else "no value is in two rows"


def remark(choice: Encoder | str) -> str:
    return choice.describe() if isinstance(choice, Encoder) else f"not a feature: {choice}"


def survey(data: Data) -> dict[Place, str]:
    """What each column would become, with a fault in place of the error that it would raise."""

    def look(table: Table, name: str) -> str:
        try:
            return remark(choose_encoder(table, name, None, False, False))
        except ValueError as error:
            return f"unusable: {error}"

    only = dict.fromkeys(data.optional, " (a feature only with --features)")
    return {
        (per, name): look(table, name) + (only.get(name, "") if per == "graph" else "")
        for per, table in data.tables.items()
        for name in table
    }


def column_lines(remarks: dict[Place, str]) -> Iterator[str]:
    """What was made of each column. Where there are very many, like ones share a line."""
    alike: dict[Any, list[str]] = {}
    for (per, name), remark in remarks.items():
        alike.setdefault(
            (per, remark, name if len(remarks) <= _COLUMNS_SHOWN else None), []
        ).append(name)
    for (per, remark, _), names in alike.items():
        is_long = len(names) > 12 and "not a feature" not in remark
        listed = (
            f"{', '.join(names[:3])} and {len(names) - 3:,} more" if is_long else ", ".join(names)
        )
        yield f"  {per:5}  {listed}: {remark}"
