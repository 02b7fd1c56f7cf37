"""From one column to features. Each encoder is fitted once, and its fields are what is saved."""

import re
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np
import scipy.sparse

from edgewise.data import spelling
from edgewise.data.table import Column, Table

MOST_CATEGORIES, MOST_WORDS = 1000, 30_000
IDEOGRAPH = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{IDEOGRAPH}]|[^\W{IDEOGRAPH}]+")
_DAY = 86_400
_TEXT_LENGTH = 4.0  # a text weighs as much as 16 standardised numbers
_LARGEST = 1e4  # in deviations, so that no outlier overflows a model


class Encoder:
    kinds: ClassVar[dict[str, type["Encoder"]]] = {}

    def __init_subclass__(cls) -> None:
        cls.kinds[cls.__name__.lower()] = cls

    def encode(self, table: Table, name: str) -> Any:
        """[rows, width], dense or sparse."""
        raise NotImplementedError

    def describe(self) -> str:
        raise NotImplementedError

    def saved(self) -> dict[str, Any]:
        return {"kind": type(self).__name__.lower(), **asdict(self)}  # type: ignore[call-overload]

    @staticmethod
    def loaded(kind: str, **fields: Any) -> "Encoder":
        return Encoder.kinds[kind](**fields)


@dataclass
class Number(Encoder):
    """Standardised. A gap becomes the mean, and gets a flag if training had gaps."""

    center: float
    scale: float
    has_gaps: bool
    squeeze: list[float] | None = None  # the middle and spread within which arsinh is nearly linear
    has_decimal_comma: bool = False

    @staticmethod
    def fit(values: np.ndarray) -> "Number":
        values = values.astype(float)
        known = values[np.isfinite(values)]
        has_gaps, filled = len(known) < len(values), known[known != 0]
        if known.min() == known.max():
            return Number(float(known[0]), 1.0, has_gaps)
        is_sparse = len(filled) < len(known) / 4 or bool((filled == 1).all())
        middle = 0.0 if is_sparse else float(np.median(known))
        distances = abs(known - middle)
        spread = float(np.median(distances[distances > 0]))
        squeeze = [middle, 2 * spread] if distances.max() > 30 * spread else None
        known = known if squeeze is None else np.arcsinh((known - middle) / squeeze[1])
        if is_sparse:  # zeros stay zeros
            return Number(0.0, float(np.sqrt(np.mean(known[known != 0] ** 2))), has_gaps, squeeze)
        return Number(float(known.mean()), float(known.std()), has_gaps, squeeze)

    def scaled(self, values: np.ndarray) -> np.ndarray:
        values, is_gap = values.astype(float), ~np.isfinite(values)
        if self.squeeze is not None:
            values = np.arcsinh((values - self.squeeze[0]) / self.squeeze[1])
        scaled = np.where(is_gap, 0, (values - self.center) / self.scale).clip(-_LARGEST, _LARGEST)
        return np.column_stack([scaled, is_gap] if self.has_gaps else [scaled]).astype(np.float32)

    def encode(self, table: Table, name: str) -> np.ndarray:
        values = table.numbers(name, ", as it was in training")
        if self.has_decimal_comma and table.columns[name].mark is None and (values % 1 > 0).any():
            raise ValueError(
                f"in the column {name!r} of {table.name!r}, a point may mark thousands, as in "
                "training, or decimals; pass --decimal , or --decimal ."
            )
        return self.scaled(values)

    def describe(self) -> str:
        return "number, with gaps" if self.has_gaps else "number"


@dataclass
class Date(Encoder):
    """The time itself, and where it lies in the year, the week and the day."""

    style: str
    time: dict[str, Any]  # the fields of a Number
    periods: list[float]

    @staticmethod
    def fit(seconds: np.ndarray, style: str) -> "Date":
        known = seconds[np.isfinite(seconds)]
        periods = [365.2425 * _DAY, 7 * _DAY] + ([_DAY] if (known % _DAY).any() else [])
        return Date(style, asdict(Number.fit(seconds)), periods)

    def encode(self, table: Table, name: str) -> np.ndarray:
        seconds = table.seconds(name, self.style)
        angles = 2 * np.pi * (seconds[:, None] / self.periods % 1)
        cycles = np.nan_to_num(np.hstack([np.sin(angles), np.cos(angles)])).astype(np.float32)
        return np.hstack([Number(**self.time).scaled(seconds), cycles])

    def describe(self) -> str:
        return "date"


@dataclass
class Category(Encoder):
    """One-hot. A gap, a rare value and a new one are all zeros."""

    values: list[str]

    @staticmethod
    def fit(column: Column, least: int) -> "Category":
        counts: Counter[str] = Counter()
        for word, count in zip(column.words, column.counts().tolist(), strict=True):
            if word == "NA" or word.casefold() not in spelling.GAPS:  # NA may be a place
                counts[spelling.category(word)] += count
        ranked = sorted(counts, key=lambda value: (-counts[value], value))
        kept = ranked if least == 1 else ranked[:MOST_CATEGORIES]
        return Category(spelling.in_order(value for value in kept if counts[value] >= least))

    def encode(self, table: Table, name: str) -> Any:
        column, known = table.columns[name].as_text(), {v: n for n, v in enumerate(self.values)}
        places = column.spread([known.get(spelling.category(w), -1) for w in column.words], -1)
        starts = np.append(0, np.cumsum(places >= 0))
        parts = np.ones(starts[-1], np.float32), places[places >= 0], starts
        return scipy.sparse.csr_array(parts, (table.rows, len(self.values)))

    def unknown(self, column: Column) -> list[str]:
        known = {*self.values, *spelling.GAPS}
        return [
            w for w in column.as_text().words if not {spelling.category(w), w.casefold()} & known
        ]

    def describe(self) -> str:
        return (
            "boolean"
            if self.values == ["false", "true"]
            else f"category ({len(self.values):,} values)"
        )


@dataclass
class Text(Encoder):
    """Words, weighted by TF-IDF."""

    words: list[str]
    weights: list[float]

    @staticmethod
    def _counts(column: Column, words: list[str] | None) -> tuple[Any, Any]:
        from sklearn.feature_extraction.text import CountVectorizer

        counter = CountVectorizer(token_pattern=_WORD.pattern, vocabulary=words, dtype=np.float32)
        # The last row stands for empty cells. Its word keeps the vocabulary from being empty.
        counts = scipy.sparse.csr_array(
            counter.fit_transform([*map(spelling.plain, column.words), "" if words else "_"])
        )
        return counts, counter.get_feature_names_out()

    @staticmethod
    def fit(column: Column) -> "Text":
        counts, words = Text._counts(column, None)
        rows = np.append(column.counts(), 0) @ counts.sign()
        common = np.argsort(-rows, kind="stable")[:MOST_WORDS]
        kept = np.sort(common[rows[common] > 1])
        weights = 1 + np.log((1 + len(column.codes)) / (1 + rows[kept]))
        return Text(words[kept].tolist(), weights.round(4).tolist())

    def encode(self, table: Table, name: str) -> Any:
        column = table.columns[name].as_text()
        counts = self._counts(column, self.words)[0]
        counts.data = (1 + np.log(counts.data)) * np.array(self.weights, np.float32)[counts.indices]
        lengths = np.sqrt(counts.power(2).sum(axis=1))
        counts.data *= np.repeat(_TEXT_LENGTH / lengths.clip(1e-9), np.diff(counts.indptr))
        return counts[column.codes]

    def describe(self) -> str:
        return f"text ({len(self.words):,} words)"


@dataclass
class Vector(Encoder):
    """Many numbers in one column. Without `center` they stay as they are."""

    width: int
    center: list[float] | None = None
    scale: list[float] | None = None

    @staticmethod
    def fit(column: Column) -> "Vector":
        rows = column.numbers
        width = rows.shape[1]
        if column.kind == "ready" or scipy.sparse.issparse(rows):
            return Vector(width)
        if width > 50 and np.count_nonzero(rows) < rows.size / 4 and abs(rows).max() < 100:
            return Vector(width)
        known = np.ma.masked_invalid(rows.astype(float))
        # A constant's deviation may be a rounding error rather than 0.
        varies = (known.max(0) > known.min(0)).filled(False)
        scale = np.where(varies, 1 / np.where(varies, known.std(0).filled(1), 1), 0)
        return Vector(width, known.mean(0).filled(0).tolist(), scale.tolist())

    def encode(self, table: Table, name: str) -> Any:
        rows = table.columns[name].numbers
        if not table.columns[name].is_matrix or rows.shape[1] != self.width:
            raise ValueError(
                f"the column {name!r} of {table.name!r} needs {self.width} numbers in each row, "
                "as it had in training"
            )
        if scipy.sparse.issparse(rows):
            if not np.isfinite(rows.data).all():
                raise ValueError(f"the column {name!r} of {table.name!r} holds NaN or infinity")
            if self.center is None:
                return rows.astype(np.float32)
            rows = rows.toarray()
        if self.center is not None:
            rows = (rows - self.center) * self.scale
        return (
            np.nan_to_num(rows, posinf=0, neginf=0)
            .clip(-_LARGEST, _LARGEST)
            .astype(np.float32, copy=False)
        )

    def describe(self) -> str:
        return f"{self.width:,} numbers"
