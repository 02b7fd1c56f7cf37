"""Text files with a row of numbers on each line."""

import numpy as np

from edgewise.data.readers.files import File
from edgewise.data.table import Column


def read_numbers(file: File, dtype: type[np.generic], columns: int | None = None) -> np.ndarray:
    """Rows of finite numbers, as many in each as in the first or as `columns`.

    Commas or else spaces part them. An integer may be written 1.0 or 1e+00, as NumPy saves it.
    """
    lines, is_whole = file.lines(), np.issubdtype(dtype, np.integer)
    if not lines:
        return np.empty((0, columns or 1), dtype)
    delimiter = "," if "," in lines[0][1] else None
    columns = columns or len(lines[0][1].split(delimiter))

    def parse(part: list[tuple[int, str]]) -> np.ndarray | None:
        try:
            rows = np.loadtxt([line for _, line in part], float, None, delimiter, ndmin=2)
        except ValueError:
            return None
        valid = (rows == rows.round()) & (abs(rows) < 2**53) if is_whole else np.isfinite(rows)
        return rows.astype(dtype) if rows.shape[1] == columns and valid.all() else None

    rows = parse(lines)
    if rows is not None:
        return rows
    while len(lines) > 1:  # NumPy's own message does not give the line
        half = len(lines) // 2
        lines = lines[:half] if parse(lines[:half]) is None else lines[half:]
    kind = "integer" if is_whole else "finite number"
    raise file.error(lines[0], f"one {kind}" if columns == 1 else f"{columns} {kind}s, with commas")


def check_range(file: File, rows: np.ndarray, what: str, first: int, last: int) -> None:
    """For the rows that `read_numbers` gave."""
    strays = np.flatnonzero(((rows < first) | (rows > last)).any(1))
    if len(strays):
        raise file.error(file.lines()[strays[0]], f"{what} from {first} to {last}")


def read_beside(file: File, dtype: type[np.generic], count: int, other: str) -> np.ndarray:
    """A row for each of the `count` rows of another file."""
    rows = read_numbers(file, dtype)
    if len(rows) != count:
        raise ValueError(f"{file.name!r} has {len(rows)} rows but {other!r} has {count}")
    return rows


def numbered_columns(name: str, rows: np.ndarray, kind: str | None) -> dict[str, Column]:
    names = [f"{name} {place + 1}" for place in range(rows.shape[1])]
    return {
        name if len(names) == 1 else each: Column(values.astype(float), kind=kind)
        for each, values in zip(names, rows.T, strict=True)
    }
