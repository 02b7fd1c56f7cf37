"""Tables of SMILES, and SDF files."""

import io
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from edgewise.data.chemistry import Molecules, rdkit
from edgewise.data.graph_data import Data, Ids
from edgewise.data.readers.database import Database, database, table_of
from edgewise.data.readers.dialect import Rows, shows_header
from edgewise.data.readers.files import File, existing
from edgewise.data.readers.frames import columns_of
from edgewise.data.readers.roles import Options, is_usual
from edgewise.data.readers.sheets import Sheet
from edgewise.data.table import Table, quoted

MOST_ATOMS = 2000
_SHOWN = 20
_LIKE_SMILES = re.compile(r"(\[[^][\s]*\]|Cl|Br|[BCNOPSFIcnosp\d()=#./\\%-])+")


def _parse(smiles: Any) -> Any:
    """None for what is no molecule. RDKit would take the text after a space for a name."""
    text = "" if smiles is None else str(smiles).strip()
    if (
        not 0 < len(text) <= 10 * MOST_ATOMS
        or not text.isascii()
        or len(text.split(" |")[0].split()) > 1
    ):
        return None
    return _within_limit(rdkit().Chem.MolFromSmiles(text))


def _within_limit(molecule: Any) -> Any:
    return None if molecule is None or molecule.GetNumAtoms() > MOST_ATOMS else molecule


def read_molecules(source: Any, options: Options) -> Data:
    with rdkit().rdBase.BlockLogs():
        source = _resolved(source)
        if isinstance(source, list):
            source, options = {"smiles": source}, Options()
        elif isinstance(source, File) and source.suffix in (".sdf", ".sd", ".mol"):
            return _read_sdf(source, options)
        with database(options) as opened:
            is_smi = isinstance(source, File) and source.suffix == ".smi"
            sheet = (is_smi and _smi_sheet(opened, source)) or opened.load(
                source, "molecules", _is_header
            )
            return _read_table(sheet, options)


def _resolved(source: Any) -> Any:
    """A file, a list of SMILES, or a table."""
    # Unlike Path, os.path takes a name that is too long for a file.
    if isinstance(source, str) and not os.path.exists(source):  # noqa: PTH110
        if _parse(source):
            return [source]
        if _LIKE_SMILES.fullmatch(source):
            raise ValueError(f"{source!r} is not a file, and does not parse as SMILES")
    if isinstance(source, str | PathLike):
        return existing(source)
    is_list = isinstance(source, Sequence) or getattr(source, "ndim", 2) == 1
    return list(source) if is_list and not isinstance(source, File) else source


def _is_header(rows: Rows) -> bool:
    """Not if the column of SMILES starts with one, though it be a faulty one."""
    for top, *below in zip(*rows[:20], strict=False):
        if sum(_parse(cell) is not None for cell in below or [top]) > len(below) / 2:
            return not (_parse(top) or _LIKE_SMILES.fullmatch(top))
    return shows_header(rows) is not False


def _smi_sheet(opened: Database, file: File) -> Sheet | None:
    """A SMILES on each line, and then a name that may hold spaces. None if there is a header."""
    lines = dict(file.lines())
    rows = [[*line.split(maxsplit=1), ""] for line in lines.values()]
    if not rows or is_usual(rows[0][0]):
        return None
    names = {"id": [row[1] for row in rows]} if any(row[1] for row in rows) else {}
    return replace(
        opened.load(names | {"smiles": [row[0] for row in rows]}, file.name), lines=[*lines]
    )


def _smiles_column(sheet: Sheet, options: Options) -> str:
    name = options.column("smiles_column", sheet.names, sheet.name)
    for other in sheet.names[:100] if name is None else []:
        cells = sheet.as_given(other)[:50]
        if sum(_parse(cell) is not None for cell in cells) > len(cells) / 2:
            return other
    if name is None:
        raise ValueError(
            f"no column of {sheet.name!r} holds SMILES; it has {quoted(sheet.names, 12)}. "
            "Name one with --smiles-column"
        )
    return name


def _read_table(sheet: Sheet, options: Options) -> Data:
    name = _smiles_column(sheet, options)
    own_id = options.column("id", sheet.names, sheet.name, [name])
    ids = {each: sheet.as_given(each) for each in (own_id, name) if each is not None}
    found = Molecules()
    for smiles in ids[name]:
        found.add(_parse(smiles))
    data = _joined(found, sheet.fetch(name, own_id), ids, ids[name], sheet.notes)
    return replace(data, roles={"smiles_column": name} | ({"id": own_id} if own_id else {}))


def _read_sdf(file: File, options: Options) -> Data:
    """A record's fields are read apart from its structure, so a bad one keeps its name."""
    found, names, fields, lines = Molecules(), [], [], []
    with file.text(options.encoding) as stream:
        for line, record in _records(stream):
            supplier = rdkit().Chem.ForwardSDMolSupplier(io.BytesIO("".join(record).encode()))
            molecule = _within_limit(next(supplier, None))
            found.add(molecule and rdkit().Chem.RemoveHs(molecule))
            names.append(record[0].strip())
            lines.append(line)
            keys = [] if molecule is None else molecule.GetPropNames()
            fields.append({key: molecule.GetProp(key) for key in keys})
    cells = columns_of(fields)
    own_id = options.column("id", [*cells], file.name)
    ids = {own_id or "id": np.array(cells.pop(own_id) if own_id else names, object)}
    table = replace(table_of(file.name, len(names), cells), lines=lines)
    return _joined(found, table, ids | {"smiles": np.array(found.smiles, object)}, names, [])


def _records(lines: Iterable[str]) -> Iterable[tuple[int, list[str]]]:
    """Each with the line on which it starts."""
    start, record = 1, []
    for number, line in enumerate(lines, 1):
        record.append(line)
        if line.startswith("$$$$"):
            yield start, record
            start, record = number + 1, []
    if any(line.strip() for line in record):
        yield start, [*record, "\n$$$$\n"]


def _joined(found: Molecules, table: Table, ids: Ids, texts: Any, notes: list[str]) -> Data:
    if not table.rows:
        raise ValueError(f"{table.name!r} has no molecules")
    failed = [row for row, smiles in enumerate(found.smiles) if smiles is None]
    notes = notes + [
        f"The molecule in {table.where(row)} does not parse (or has over {MOST_ATOMS:,} atoms), "
        f"so it gets no prediction: {quoted([texts[row] or ''])}"
        for row in failed[:_SHOWN]
    ]
    if len(failed) > _SHOWN:
        notes.append(f"In all, {len(failed):,} molecules cannot be read.")
    atoms, bonds, wholes = found.columns()
    return Data(
        table.name,
        found.pairs,
        Table(table.name, sum(found.sizes), {"(atoms)": atoms}),
        Table(table.name, len(found.pairs), {"(bonds)": bonds}),
        replace(table, columns={"(descriptors)": wholes, **table.columns}),
        np.repeat(np.arange(table.rows), found.sizes),
        graph_ids=ids,
        smiles=np.array(found.smiles, object),
        optional=frozenset(table),
        notes=tuple(notes),
    )
