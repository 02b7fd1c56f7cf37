"""A graph on disk: store.json, which describes a `Data`, and a raw file for each of its arrays."""

import json
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from edgewise import _scratch
from edgewise.data.graph_data import Data
from edgewise.data.table import Column, Table
from edgewise.graph.adjacency import Adjacency

STORE_VERSION, MANIFEST = 1, "store.json"
_RECORDS: dict[str, Any] = {kind.__name__: kind for kind in (Data, Table, Column, Adjacency)}
_COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (tuple, list, frozenset)}


def is_store(path: Path) -> bool:
    return (path / MANIFEST).is_file() or (path / "0.bin").is_file()


def write_store(path: Path, build: Callable[[], Data], overwrite: bool) -> Data:
    """The store appears by one rename, once it is whole."""

    def refuse_what_is_there() -> None:
        names = list(path.iterdir()) if path.is_dir() else []
        is_ours = (f.is_file() and re.fullmatch(r"store\.json|\d+\.bin", f.name) for f in names)
        if path.is_file() or not all(is_ours) or (names and not is_store(path)):
            raise ValueError(f"{str(path)!r} holds other things than a store; choose another --out")
        if names and not overwrite:
            raise ValueError(
                f"{str(path)!r} already holds a store; choose another --out, or pass --overwrite"
            )

    refuse_what_is_there()
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.unfinished-", dir=path.parent) as name:
        work = Path(name)
        with _scratch.sparing_memory(work):
            data = build()
            for both_ways in (False, True) if data.graphs is None else ():
                data.adjacency(both_ways)
        (work / "new").mkdir()
        content = _Writer(work / "new").described(data)
        manifest = {
            "format_version": STORE_VERSION,
            "checksum": _checksum(content),
            "data": content,
        }
        (work / "new" / MANIFEST).write_text(json.dumps(manifest), "utf-8")
        refuse_what_is_there()
        if path.exists():
            path.rename(work / "old")
        (work / "new").rename(path)
    for killed in path.parent.iterdir():
        if killed.name.startswith(f".{path.name}.unfinished-"):
            shutil.rmtree(killed, ignore_errors=True)
    return _rebuilt(path, content, verify=False)


def _checksum(content: Any) -> int:
    return zlib.crc32(json.dumps(content).encode())


class _Writer:
    def __init__(self, folder: Path) -> None:
        self._folder, self._count = folder, 0

    def described(self, value: Any) -> Any:
        """As JSON. Whatever is not plain becomes [kind, content]."""
        kind = type(value).__name__
        if kind in _RECORDS:
            names = getattr(value, "_fields", None) or [each.name for each in fields(value)]
            return [kind, {name: self.described(getattr(value, name)) for name in names}]
        if kind in _COLLECTIONS:
            return [kind, [*map(self.described, sorted(value) if kind == "frozenset" else value)]]
        if isinstance(value, dict):
            return ["dict", {key: self.described(each) for key, each in value.items()}]
        if isinstance(value, range):
            return ["range", [value.start, value.stop]]
        if scipy.sparse.issparse(value):
            return [
                "sparse",
                self.described([value.data, value.indices, value.indptr, [*map(int, value.shape)]]),
            ]
        if isinstance(value, np.ndarray):
            return (
                ["texts", value.tolist()]
                if value.dtype == object
                else ["array", self._written(value)]
            )
        return value.item() if isinstance(value, np.generic) else value

    def _written(self, array: np.ndarray) -> dict[str, Any]:
        number, checksum = self._count, 0
        self._count += 1
        with (self._folder / f"{number}.bin").open("wb") as file:
            for part in _scratch.steps(len(array), array[:1].nbytes // 4):
                block = np.ascontiguousarray(array[part]).reshape(-1).view(np.uint8).data
                file.write(block)
                checksum = zlib.crc32(block, checksum)
        return {
            "file": number,
            "dtype": array.dtype.str,
            "shape": [*array.shape],
            "crc32": checksum,
        }


def open_store(path: Path) -> Data:
    """Every file is checked, which reads it once."""
    try:
        manifest = json.loads((path / MANIFEST).read_bytes())
        version = manifest["format_version"]
        if version == STORE_VERSION:
            if manifest["checksum"] != _checksum(manifest["data"]):
                raise ValueError(f"{MANIFEST} fails its checksum")
            data = _rebuilt(path, manifest["data"], verify=True)
            _check_indices(data)
            return data
    except (ValueError, LookupError, TypeError, AttributeError, FileNotFoundError) as error:
        raise ValueError(
            f"the store {str(path)!r} is damaged ({error}); prepare it again"
        ) from error
    raise ValueError(
        f"the store {str(path)!r} has format version {version!r}, and this edgewise reads version "
        f"{STORE_VERSION}; a newer one may open it"
    )


def _rebuilt(path: Path, described: Any, verify: bool) -> Any:
    if not isinstance(described, list):
        return described
    kind, content = described
    if kind == "array":
        return _mapped(path, verify, **content)
    if kind in ("texts", "range"):
        return np.array(content, object) if kind == "texts" else range(*content)
    if kind == "sparse":
        *parts, shape = _rebuilt(path, content, verify)
        matrix = scipy.sparse.csr_array(tuple(parts), tuple(shape))
        matrix.check_format()
        return matrix
    if kind in _COLLECTIONS:
        return _COLLECTIONS[kind](_rebuilt(path, each, verify) for each in content)
    entries = {key: _rebuilt(path, each, verify) for key, each in content.items()}
    return entries if kind == "dict" else _RECORDS[kind](**entries)


def _mapped(
    path: Path, verify: bool, file: int, dtype: str, shape: list[int], crc32: int
) -> np.ndarray:
    name, kind = f"{int(file)}.bin", np.dtype(dtype)
    size, wanted = (path / name).stat().st_size, int(np.prod(shape)) * kind.itemsize
    if size != wanted or kind.kind not in "biufU":
        raise ValueError(
            f"{name} has {size:,} bytes, and should have {wanted:,} of numbers or text"
        )
    if not size:
        return np.empty(shape, kind)
    array = np.asarray(np.memmap(path / name, kind, "r", shape=tuple(shape)))
    if verify and zlib.crc32(array.reshape(-1).view(np.uint8).data) != crc32:
        raise ValueError(f"{name} fails its checksum")
    return array


def _check_indices(data: Data) -> None:
    """A checksum shows damage and not deceit, and the kernels trust whatever they are given."""
    nodes = data.nodes.rows

    def within(indices: np.ndarray | None, bound: int) -> bool:
        return indices is None or (
            indices.dtype.kind == "i"
            and indices.min(initial=0) >= 0
            and indices.max(initial=-1) < bound
        )

    is_sound = within(data.pairs, nodes) and data.pairs.shape == (data.edges.rows, 2)
    for name, (offsets, columns, edge_ids, lacks_loop) in data.adjacencies.items():
        shapes = offsets.shape, lacks_loop.shape, (columns if edge_ids is None else edge_ids).shape
        is_sound &= (
            shapes == ((nodes + 1,), (nodes,), (offsets[-1],)) and columns.shape == shapes[2]
        )
        is_sound &= (offsets.dtype, columns.dtype, lacks_loop.dtype) == (np.int64, np.int32, bool)
        is_sound &= offsets[0] == 0 and bool((offsets[1:] >= offsets[:-1]).all())
        is_sound &= within(columns, nodes) and within(
            edge_ids, len(data.pairs) * (1 + (name == "apart"))
        )
    if not is_sound:
        raise ValueError("its edges do not fit its nodes")
