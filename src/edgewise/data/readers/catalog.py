"""From what a user calls a data set to its reader."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from edgewise.data.graph_data import Data
from edgewise.data.readers import downloads, graph_files
from edgewise.data.readers.files import File, in_folder, in_zip, on_disk, siblings
from edgewise.data.readers.gin_text import FOLD_NAMES, is_gin_text, read_gin_text
from edgewise.data.readers.karate import read_karate
from edgewise.data.readers.molecules import read_molecules
from edgewise.data.readers.npz import read_npz
from edgewise.data.readers.ogb import is_ogb, read_ogb
from edgewise.data.readers.planetoid import is_planetoid, read_planetoid
from edgewise.data.readers.roles import Options
from edgewise.data.readers.tables import read_tables, with_graph_table
from edgewise.data.readers.tu import is_tu, read_tu

BY_SUFFIX: dict[str, Callable[[File, Options], Data]] = {
    ".graphml": graph_files.read_graphml,
    ".xml": graph_files.read_graphml,
    ".gml": graph_files.read_gml,
    ".g6": graph_files.read_graph6,
    ".graph6": graph_files.read_graph6,
    ".mtx": graph_files.read_matrix_market,
    ".npz": read_npz,
    **dict.fromkeys([".sdf", ".sd", ".mol", ".smi"], read_molecules),
}
_TABLES = ".csv", ".tsv", ".txt", ".parquet", ".edges", ".edgelist", ".cites", ".content"
_EDGES, _NODES = re.compile("edge|link|cites", re.I), re.compile("node|vert|target|content", re.I)


def read_dataset(name_or_path: str | Path, options: Options) -> Data:
    name, path = str(name_or_path).lower(), Path(name_or_path).expanduser()
    if isinstance(name_or_path, str) and name == "karate":
        return read_karate()
    if path.is_dir():
        return _read_among(path, in_folder(path), options)
    if not path.exists():
        if name not in downloads.NAMES:
            raise ValueError(
                f"{str(path)!r} is not a folder, a file or a known data set "
                f"(karate, {', '.join(downloads.NAMES)})"
            )
        data = read_dataset(downloads.fetch(name), options)
        return replace(data, name=name, targets=downloads.targets(name) or data.targets)
    if path.suffix.lower() == ".zip":
        with in_zip(path) as files:
            return _read_among(path, files, options)
    beside = [*path.parent.iterdir(), *(path.parent / name for name in FOLD_NAMES)]
    return _read(on_disk(path), [on_disk(file) for file in beside if file.is_file()], options)


def _is_table(file: File) -> bool:
    is_note = file.name.lower().startswith(("readme", "license", "licence"))
    return (file.suffix in _TABLES and not is_note) or file.name.startswith("out.")


def _read_among(path: Path, files: list[File], options: Options) -> Data:
    tables = list(filter(_is_table, files))
    mains = (
        [file for file in files if is_planetoid(file) or is_tu(file) or is_ogb(file)]
        or list(filter(is_gin_text, files))
        or [file for file in files if file.suffix == ".zip" and path.is_dir()]
        or [file for file in files if file.suffix in BY_SUFFIX]
    )
    edges = [file for file in tables if _EDGES.search(file.name)]
    nodes = [file for file in tables if _NODES.search(file.name) and file not in edges]
    if not mains and len(tables) == 2 and len(edges) == len(nodes) == 1:
        return read_tables(nodes[0], edges[0], None, options)
    mains = mains or tables
    if not mains:
        raise ValueError(f"{str(path)!r} holds no data set in a known format")
    if len(mains) > 1:
        names = ", ".join(repr(str(file.path)) for file in mains[:3])
        raise ValueError(f"{str(path)!r} holds {len(mains)} data sets; name one, such as {names}")
    if mains[0].suffix == ".zip":
        return read_dataset(Path(mains[0].path), options)
    data = _read(mains[0], files, options)
    labels = [file for file in tables if file.suffix == ".csv"]
    if mains[0].suffix in (".sdf", ".npz") and data.graphs is not None and len(labels) == 1:
        return with_graph_table(data, labels[0], options)
    return data


def _read(main: File, files: list[File], options: Options) -> Data:
    if main.suffix in BY_SUFFIX:
        return BY_SUFFIX[main.suffix](main, options)
    if is_ogb(main):
        return read_ogb(main, files)
    for is_format, read in [
        (is_planetoid, read_planetoid),
        (is_tu, read_tu),
        (is_gin_text, read_gin_text),
    ]:
        if is_format(main):
            return read(main, siblings(files, main))
    if main.suffix == ".parquet":
        raise ValueError(f"say what {main.name!r} holds, with --edges or --molecules")
    if "smiles_column" in options.named or any(
        "smiles" in line.lower() for _, line in main.lines(1 << 16)[:10]
    ):
        return read_molecules(main, options)
    return read_tables(None, main, None, options)
