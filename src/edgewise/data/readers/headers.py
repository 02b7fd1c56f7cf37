"""Whether a table's first row holds names, or is a row like the others."""

import operator
import re

from edgewise.data import spelling
from edgewise.data.readers import joins
from edgewise.data.readers.dialect import Rows, shows_header
from edgewise.data.readers.joins import Key
from edgewise.data.readers.roles import Options, is_usual
from edgewise.data.table import quoted

# Names such as node_1 and node_2, or user_a and user_b.
_TWIN_NAMES = re.compile(r"(node|id|user|vertex|protein|gene)(\w*?)(1\n\1\2[2]|a\n\1\2b)", re.I)


def is_node_header(options: Options, rows: Rows) -> bool:
    """Numbers can be names, as in a frame's 0, 1, 2, but then none is there twice."""
    first, shown = rows[0], shows_header(rows)
    if shown is None and not any(map(spelling.is_number, first)):
        recurs = any(row != first and any(map(operator.eq, row, first)) for row in rows[1:])
        return not recurs and not (options.header is False and len(first) == 1)
    counts_up = any(first[n : n + 3] == ["0", "1", "2"] for n in (0, 1))
    return shown is not False or (counts_up and len(set(first)) == len(first))


def is_edge_header(nodes: Key | None, options: Options, rows: Rows) -> bool:
    first, ends = rows[0], rows[0][:2]
    if options.header is False:
        return False
    if sum(map(is_usual, first)) > 1 or not first[0]:
        return True
    if nodes is not None:
        return not any(joins.holds(nodes, end) or spelling.is_number(end) for end in ends)
    if any(set(ends) & set(row[:2]) for row in rows[1:] if row != first):
        return False
    shown = True if _TWIN_NAMES.fullmatch("\n".join(ends)) else shows_header(rows)
    shapes = [re.sub(r"\d+", "0", "\n".join(row[:2])) for row in rows]
    if "0" in shapes[0] and shapes[0] in shapes[1:] and not shown:
        return False
    if shown is None or (shown and shapes[0] in shapes[1:] and first not in rows[1:]):
        raise ValueError(
            f"the edges start with the row {quoted(first)}, which may be a header or an edge; "
            "pass --header or --no-header"
        )
    return shown
