import json
import shutil

import duckdb
import numpy as np
import pytest
import torch

import edgewise as ew
from edgewise import _scratch
from edgewise.data import inputs, store
from edgewise.data.features import fit_encoding
from tests.tables import communities

NODES, EDGES = communities()
NODES = NODES.assign(bio=[f"likes {n % 7} and {n % 11}" for n in range(150)], v=[*np.eye(150, 3)])
EDGES = EDGES.iloc[np.r_[: len(EDGES), :50]].assign(
    weight=lambda e: e.index % 3 + 1.0, kind=lambda e: e.index % 2 > 0
)


def content(data):
    given = inputs.Inputs(data, fit_encoding(data, None, {}))
    tensors = given.x, given.edge_x, given.weight
    return (
        data.summary() | {"name": 0},
        data.ids("node")["id"].tolist(),
        data.pairs.tolist(),
        *(t.tolist() for t in tensors),
    )


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    ew.prepare(nodes=NODES, edges=EDGES, out=folder, target="TEAM")
    return folder


@pytest.mark.parametrize("directed", [False, True])
def test_a_store_built_in_small_steps_on_disk_equals_the_tables(tmp_path, monkeypatch, directed):
    expected = content(ew.read(nodes=NODES, edges=EDGES, directed=directed))
    with duckdb.connect() as database:
        database.register("nodes", NODES)
        database.execute("COPY nodes TO ?", [str(tmp_path / "nodes.parquet")])
    EDGES.to_csv(tmp_path / "edges.csv", index=False)
    monkeypatch.setattr(_scratch, "STEP", 200)
    monkeypatch.setattr(_scratch, "SMALL_BYTES", 1)
    monkeypatch.setattr(inputs, "_ROWS_AT_ONCE", 64)
    ew.prepare(
        nodes=tmp_path / "nodes.parquet",
        edges=tmp_path / "edges.csv",
        directed=directed,
        out=tmp_path / "s",
    )
    data = ew.read(tmp_path / "s")
    assert content(data) == expected and data.merged_edges == 50
    assert isinstance(data.adjacency(True).columns.base, np.memmap)
    (block,) = ew.NeighborSampler(data.adjacency(False), [-1]).sample(range(150)).blocks
    x = torch.rand(150, 2)
    torch.testing.assert_close(ew.aggregate(block, x), ew.aggregate(data.graph, x))
    assert {file.name for file in tmp_path.iterdir()} == {"nodes.parquet", "edges.csv", "s"}


@pytest.mark.parametrize("name", ["planetoid/cora", "tu/MUTAG"])
def test_a_benchmark_survives_a_store(data_folder, tmp_path, name):
    ew.prepare(data_folder / name, out=tmp_path)
    stored, direct = map(ew.load_dataset, (tmp_path, data_folder / name))
    assert torch.equal(stored.x.to_dense(), direct.x.to_dense())
    assert torch.equal(stored.labels[stored.split["test"]], direct.labels[direct.split["test"]])


@pytest.mark.parametrize(
    "harm", [lambda b: b[:-1], lambda b: b[:9] + bytes([b[9] ^ 1]) + b[10:], None]
)
def test_damage_to_any_file_is_refused(prepared, tmp_path, harm):
    shutil.copytree(prepared, tmp_path, dirs_exist_ok=True)
    for file in list(tmp_path.iterdir()):
        whole = file.read_bytes()
        file.write_bytes(harm(whole)) if harm else file.unlink()
        with pytest.raises(ValueError, match="is damaged"):
            ew.read(tmp_path)
        file.write_bytes(whole)
    assert ew.read(tmp_path).targets == ("team",)


def test_wrong_indices_under_right_checksums_are_refused(tmp_path):
    def build():
        data = ew.read("karate")
        data.adjacency(True).columns[0] = 34
        return data

    store.write_store(tmp_path, build, False)
    with pytest.raises(ValueError, match="do not fit its nodes"):
        ew.read(tmp_path)


def test_a_later_version_is_named(tmp_path):
    (tmp_path / "store.json").write_text(json.dumps({"format_version": 7}))
    with pytest.raises(ValueError, match="format version 7"):
        ew.read(tmp_path)


def test_an_interrupted_build_leaves_nothing_and_harms_nothing(prepared, tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(store, "_checksum", interrupt)
        for out in tmp_path / "new", prepared:
            with pytest.raises(KeyboardInterrupt):
                ew.prepare("karate", out=out, overwrite=True)
    assert not list(tmp_path.iterdir()) and ew.read(prepared).nodes.rows == 150


def test_only_a_store_is_replaced_and_only_on_request(tmp_path):
    ew.prepare("karate", out=tmp_path / "s")
    with pytest.raises(ValueError, match="already holds a store"):
        ew.prepare(edges=EDGES, out=tmp_path / "s")
    assert ew.prepare(edges=EDGES, out=tmp_path / "s", overwrite=True).nodes.rows == 150
    (tmp_path / "s").rename(tmp_path / "2023")
    with pytest.raises(ValueError, match="other things than a store"):
        ew.prepare("karate", out=tmp_path, overwrite=True)
