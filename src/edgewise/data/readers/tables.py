"""Node, edge and graph tables, joined by their ids."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from edgewise.data.graph_data import Data, Ids
from edgewise.data.readers import joins
from edgewise.data.readers.database import Database, database
from edgewise.data.readers.headers import is_edge_header, is_node_header
from edgewise.data.readers.joins import Key
from edgewise.data.readers.roles import Options, is_usual
from edgewise.data.readers.sheets import Sheet
from edgewise.data.table import Table, quoted


def read_tables(nodes: Any, edges: Any, graphs: Any, options: Options) -> Data:
    with database(options) as opened:
        node_sheet = (
            None if nodes is None else opened.load(nodes, "nodes", partial(is_node_header, options))
        )
        node_key = None if node_sheet is None else _node_key(node_sheet, options)
        edge_sheet = opened.load(edges, "edges", partial(is_edge_header, node_key, options))
        graph_sheet = (
            None
            if graphs is None
            else opened.load(graphs, "graphs", partial(is_node_header, options))
        )
        data = _joined(opened, node_key, edge_sheet, graph_sheet)
        sheets = filter(None, [node_sheet, edge_sheet, graph_sheet])
        return replace(data, notes=(*(n for sheet in sheets for n in sheet.notes), *data.notes))


def _first_free(sheet: Sheet, taken: Sequence[str | None], what: str) -> str:
    free = [name for name in sheet.names if name not in taken and (name or what == "ids")]
    if not free:
        raise ValueError(f"{sheet.name!r} has no column for the {what}, only {quoted(sheet.names)}")
    return free[0]


def _node_key(sheet: Sheet, options: Options) -> Key:
    graph = options.column("graph_id", sheet.names, sheet.name)
    name = options.column("id", sheet.names, sheet.name, [graph])
    if not sheet.rows:
        raise ValueError(f"{sheet.name!r} has no rows")
    return Key(sheet, _first_free(sheet, [graph], "ids") if name is None else name, graph)


def _edge_keys(sheet: Sheet, options: Options, nodes: Key | None) -> tuple[Key, Key]:
    graph = options.column("graph_id", sheet.names, sheet.name if nodes is None else None)
    source, target = options.ends(sheet.names, sheet.name, graph)
    is_by_place = source is None and target is None
    own_id = [name for name in sheet.names if _is_edge_id(name) and len(sheet.names) > 2]
    source = source or _first_free(sheet, [graph, target, *own_id], "sources")
    target = target or _first_free(sheet, [graph, source, *own_id], "targets")
    if source == target:
        raise ValueError(f"the column {source!r} cannot hold both ends of the edges")
    graph = graph if nodes is None or nodes.graph else None
    keys = Key(sheet, source, graph), Key(sheet, target, graph)
    if is_by_place and source.casefold().endswith("id"):
        _refuse_row_ids(*keys)
    # pandas writes integers as 1.0 in a column that once had a gap.
    has_integers = any(key and joins.all_match(key, r"-?\d+") for key in (nodes, *keys))
    first, second = (
        key._replace(drops_zero=has_integers and joins.all_match(key, r"-?\d+\.0")) for key in keys
    )
    return first, second


def _refuse_row_ids(first: Key, second: Key) -> None:
    sheet = first.sheet
    for name in sheet.names[sheet.names.index(second.name) + 1 :][:1]:
        if sheet.rows > 2 and joins.is_distinct(first) and joins.overlaps(second, Key(sheet, name)):
            raise ValueError(
                f"the edges may join {first.name!r} and {second.name!r}, or {second.name!r} and "
                f"{name!r}; name the ends with --source and --destination"
            )


def _is_edge_id(name: str) -> bool:
    return name.casefold() in ("id", "edge_id", "edgeid", "edge id", "unnamed: 0")


def _joined(opened: Database, nodes: Key | None, sheet: Sheet, graphs: Sheet | None) -> Data:
    options, has_nodes = opened.options, nodes is not None
    source, target = _edge_keys(sheet, options, nodes)
    if any(re.match(r"%\s*bip\b", comment) for comment in sheet.comments):
        # KONECT numbers the two sides of a bipartite graph apart.
        source, target = source._replace(prefix="left:"), target._replace(prefix="right:")
    if nodes is None:
        nodes = joins.distinct_ids([source, target])
    scoped = nodes._replace(graph=source.graph and nodes.graph)
    if has_nodes:
        joins.check_unique(scoped)
    pairs = joins.places(scoped, [source, target], "--id")
    _refuse_totals(nodes, pairs)

    edges = sheet.fetch(
        source.name, target.name, source.graph, *filter(_is_edge_id, sheet.names), has_targets=False
    )
    if [*edges][:1] == ["column3"] and edges.columns["column3"].numbers is not None:
        options = replace(options, earlier={**options.earlier, "weight": "column3"})
    weight = options.column("weight", [*edges], sheet.name)
    ids = {
        name or "id": nodes.sheet.as_given(name)
        for name in (nodes.graph, nodes.name)
        if name is not None
    }
    roles = {"source": source.name, "destination": target.name, "weight": weight}
    roles |= {"id": nodes.name if has_nodes else None, "graph_id": nodes.graph}
    owner = f"nodes are named by {nodes.name!r} in {nodes.sheet.name!r}, and " if has_nodes else ""
    note = f"{owner}edges join {source.name!r} and {target.name!r} in {sheet.name!r}."
    data = Data(
        nodes.sheet.name,
        pairs,
        nodes.sheet.fetch(nodes.name, nodes.graph),
        edges,
        node_ids=ids,
        directed=True,
        weight=weight,
        roles={role: name for role, name in roles.items() if name},
        notes=(note[0].upper() + note[1:],),
    )
    if nodes.graph is None and graphs is not None:
        raise ValueError(
            f"{nodes.sheet.name!r} does not say which graph of {graphs.name!r} each row is in; "
            "name that column with --graph-id"
        )
    return (
        data
        if nodes.graph is None
        else _in_graphs(data, Key(nodes.sheet, nodes.graph), sheet, graphs)
    )


def _refuse_totals(nodes: Key, pairs: np.ndarray) -> None:
    sheet, last = nodes.sheet, nodes.sheet.rows - 1
    ((name,),) = sheet.database.rows(f"SELECT id FROM {nodes.rows} WHERE place = {last}")
    if re.fullmatch(r"(grand )?totals?:?", name, re.I) and not (pairs == last).any():
        raise ValueError(f"{sheet.where(last)} seems to hold totals and not a node; remove it")


def _graph_key(sheet: Sheet, like: str) -> Key:
    options = Options(earlier={"graph_id": like})
    name = options.column("graph_id", sheet.names, None) or options.column("id", sheet.names, None)
    key = Key(sheet, sheet.names[0] if name is None else name)
    joins.check_unique(key)
    return key


def _in_graphs(data: Data, owners: Key, edges: Sheet, graphs: Sheet | None) -> Data:
    key = joins.distinct_ids([owners]) if graphs is None else _graph_key(graphs, owners.name)
    members = joins.places(key, [owners], None)[:, 0]
    crossing = np.flatnonzero(members[data.pairs[:, 0]] != members[data.pairs[:, 1]])
    if len(crossing):
        raise ValueError(
            f"{len(crossing):,} edges join nodes with a different {owners.name!r}, "
            f"the first in {edges.where(crossing[0])}"
        )
    table: Table = key.sheet.fetch(key.name)
    name = owners.name if graphs is None else key.name or "id"
    return replace(
        data, graphs=table, members=members, graph_ids={name: key.sheet.as_given(key.name)}
    )


def with_graph_table(data: Data, source: Any, options: Options) -> Data:
    """Adds a table's columns to graphs from another format: by their names, or else row by row."""
    if data.graphs is None:
        raise ValueError(f"--graphs needs many graphs, and {data.name!r} is one")
    name, ids = next(iter(data.ids("graph").items()))
    with database(options) as opened:
        sheet = opened.load(source, "graphs", partial(is_node_header, options))
        own = Key(opened.load({name: ids}, data.name), name)
        names = [options.named["graph_id"]] if "graph_id" in options.named else sheet.names[:100]
        is_named = ids.dtype.kind in "OU" and all(ids)
        keyed = (n for n in names if is_named or is_usual(n) or "graph_id" in options.named)
        key = next(
            (
                Key(sheet, n)
                for n in keyed
                if n in sheet.names and joins.overlaps(Key(sheet, n), own)
            ),
            None,
        )
        if key is not None:
            joins.check_unique(key)
            table = sheet.fetch(key.name).take(joins.places(key, [own], None)[:, 0])
        elif sheet.rows == len(ids) and not is_named:
            table = sheet.fetch()
        else:
            raise ValueError(
                f"{sheet.name!r} needs a column with the ids of {data.name!r} ({quoted(ids, 3)})"
            )
    how = "row by row" if key is None else f"by the column {key.name!r}"
    return replace(
        data,
        graphs=replace(table, columns=data.graphs.columns | table.columns),
        optional=data.optional | set(table),
        notes=(*data.notes, *sheet.notes, f"Joined {sheet.name!r} to the graphs {how}."),
    )


def read_pairs(data: Data, source: Any, options: Options) -> tuple[np.ndarray, Ids]:
    """The nodes in each row of a table of pairs, and its two columns as they were written."""
    name, ids = [*data.ids("node").items()][-1]
    with database(options) as opened:
        nodes = Key(opened.load({name: ids}, data.name), name)
        sheet = opened.load(source, "pairs", partial(is_edge_header, nodes, options))
        keys = _edge_keys(sheet, options, nodes)
        return joins.places(nodes, keys, None), {k.name: sheet.as_given(k.name) for k in keys}
