"""What is to be predicted: classes or numbers, in one column or several."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np

from edgewise.data import spelling
from edgewise.data.kinds import holds_numbers
from edgewise.data.table import Column, Table, quoted

MOST_CLASSES = 1000
_FEW_CLASSES, _NUMBERED_CLASSES = 20, 200
_CLASS_NAME = re.compile("label|class|categor|communit|cluster|group|type|target", re.I)


@dataclass(frozen=True)
class Target:
    name: str
    classes: list[str] | None = None  # None for a number
    center: float = 0.0  # of a number in the training rows
    scale: float = 1.0

    @property
    def width(self) -> int:
        return 1 if self.classes is None else len(self.classes)

    def fitted(self, training: np.ndarray) -> "Target":
        known = training[~np.isnan(training)]
        if not len(known):
            raise ValueError(f"no training row has a value for the target {self.name!r}")
        if self.classes is not None:
            return self
        return replace(self, center=float(known.mean()), scale=float(known.std()) or 1.0)

    def __str__(self) -> str:
        kind = (
            "a number"
            if self.classes is None
            else f"{self.width} classes ({quoted(self.classes, 8)})"
        )
        return f"{self.name!r}, {kind}"


def read_target(
    table: Table, name: str, task: str | None, has_usual_gaps: bool
) -> tuple[Target, np.ndarray]:
    """And each row's number or place in `classes`, with NaN where there is none.

    Args:
        has_usual_gaps: whether N/A and the like mean no label, where the others are classes.
    """
    column = table.columns[name]
    if column.is_matrix:
        raise ValueError(
            f"the target {name!r} has several numbers in a row; give it a column for each"
        )
    task = task or {"category": "classification", "number": "regression"}.get(column.kind or "")
    if task == "regression" or (task is None and holds_numbers(column)):
        values = table.numbers(
            name, "; correct the cell, or pass --missing or --task classification"
        )
        if np.isinf(values).any():
            raise ValueError(f"{table.where(np.isinf(values).argmax())} has an infinite {name!r}")
        known = np.unique(values[~np.isnan(values)])
        if len(known) < 2:
            raise ValueError(
                f"the target {name!r} needs at least 2 classes or values, and has {len(known)}"
            )
        if task == "regression" or not _names_classes(name, known, int((~np.isnan(values)).sum())):
            return Target(name), values
    target, values = _classes(name, column.as_text(), has_usual_gaps)
    if task is None and target.width > max(_FEW_CLASSES // 2, (~np.isnan(values)).sum() / 2):
        raise ValueError(
            f"the target {target} differs in most rows, but is not a number; "
            "if these are classes, pass --task classification"
        )
    return target, values


def _names_classes(name: str, known: np.ndarray, rows: int) -> bool:
    """A few integers are classes. So are more, if they count up under a name such as "label"."""
    if (known != known.round()).any():
        return False
    counts_up = known[0] in (0, 1) and np.ptp(known) + 1 <= 1.1 * len(known)
    if len(known) == 2 or (len(known) <= _FEW_CLASSES and (counts_up or 3 * len(known) <= rows)):
        return True
    return counts_up and len(known) <= _NUMBERED_CLASSES and bool(_CLASS_NAME.search(name))


def _classes(name: str, column: Column, has_usual_gaps: bool) -> tuple[Target, np.ndarray]:
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for word, count in zip(column.words, column.counts().tolist(), strict=True):
        if not (has_usual_gaps and word.casefold() in spelling.GAPS):
            spellings[spelling.category(word)][word] = count
    names = {key: counts.most_common(1)[0][0] for key, counts in spellings.items()}
    is_code = [
        word.isupper() and key not in ("true", "false") and len(word) > 1
        for key, word in names.items()
    ]
    if has_usual_gaps and "NA" in column.words and is_code and all(is_code):
        raise ValueError(
            f"in the target {name!r}, 'NA' may be a class like {quoted(names.values(), 3)} or a "
            "gap; "
            "pass --missing NA for a gap, or --missing '' for a class"
        )
    if not 2 <= len(names) <= MOST_CLASSES:
        raise ValueError(
            f"the target {name!r} needs at least 2 classes and at most {MOST_CLASSES:,}, "
            f"and has {len(names):,}"
        )
    classes = spelling.in_order(names.values())
    places = {spelling.category(word): place for place, word in enumerate(classes)}
    values = column.spread([places.get(spelling.category(w), np.nan) for w in column.words], np.nan)
    return Target(name, classes), values
