"""From tables to a saved predictor."""

import base64
import json
import re
from xml.etree import ElementTree

import duckdb
import numpy as np
import pandas
import pytest
import torch
from sklearn.metrics import accuracy_score, root_mean_squared_error

import edgewise as ew
from edgewise.tasks import checkpoint
from edgewise.tasks.predictions import Predictions, inert
from tests.tables import communities, fit

NODES, EDGES = communities()


def probabilities(predictions):
    return pandas.DataFrame(predictions).set_index("id").filter(like="probability_")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    return folder, fit(ew.read(nodes=NODES, edges=EDGES), "team", epochs=60, out=folder)


def test_the_search_finds_that_the_graph_helps(run):
    metrics = run[1].metrics
    scores = {each["name"]: each["validation"]["accuracy"] for each in metrics["candidates"]}
    assert scores["no edges"] < 0.7 and "labels" in metrics["model"]
    test = run[1].split["test"]
    predicted = run[1].predict()["prediction"]
    assert metrics["test"]["accuracy"] == accuracy_score(NODES["team"][test], predicted[test]) > 0.9


def test_a_loaded_model_predicts_alike_whatever_the_order_of_rows_and_columns(run):
    folder, predictor = run
    nodes = NODES.sample(frac=1, random_state=0)[["city", "hint", "id"]]
    found = ew.load(folder).predict(nodes=nodes, edges=EDGES.iloc[::-1, ::-1])
    assert found["id"].tolist() == nodes["id"].tolist() and not found.notes
    written = probabilities(pandas.read_csv(folder / "predictions.csv"))
    for expected in written, probabilities(predictor.predict()):
        np.testing.assert_allclose(probabilities(found).loc[NODES["id"]], expected, atol=1e-5)


def test_a_new_node_with_a_new_category_and_a_gap_is_predicted(run):
    nodes = pandas.concat([NODES, pandas.DataFrame({"id": ["new"], "city": ["Rome"]})])
    links = pandas.DataFrame({"source": "new", "target": [f"u{n}" for n in range(0, 24, 3)]})
    found = ew.load(run[0]).predict(nodes=nodes, edges=pandas.concat([EDGES, links]))
    assert found["prediction"][-1] == "red" and "'Rome'" in found.notes[0]


def test_another_graph_with_the_same_ids_gets_no_old_labels(run):
    nodes, edges = communities(seed=1)
    renamed = {old: f"v{old}" for old in nodes["id"]}
    same, other = (
        run[1].predict(nodes=nodes.replace(names), edges=edges.replace(names))
        for names in ({}, renamed)
    )
    np.testing.assert_array_equal(same["probability_red"], other["probability_red"])
    assert "lacks most of the training graph" in same.notes[0]


def test_the_target_column_of_a_later_input_is_not_read(run):
    given = run[1].predict(nodes=NODES.assign(team="red"), edges=EDGES)
    np.testing.assert_array_equal(given["probability_red"], run[1].predict()["probability_red"])


def test_what_a_later_input_lacks_is_named(run):
    with pytest.raises(ValueError, match="lacks: 'hint', 'city'"):
        run[1].predict(edges=EDGES)
    with pytest.raises(ValueError, match="trained on undirected edges"):
        run[1].predict(nodes=NODES, edges=EDGES, directed=True)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("weights.safetensors", lambda b: b[:-1] + bytes([b[-1] ^ 1]), "damaged"),
        ("model.json", lambda b: b[:50], "damaged"),
        ("model.json", lambda b: b.replace(b'version": 2', b'version": 9'), "format version 9"),
        ("model.json", lambda b: b.replace(b'"number"', b'"os.system"'), "cannot be rebuilt"),
    ],
)
def test_a_damaged_run_is_refused(run, tmp_path, name, change, message):
    ew.load(run[0]).save(tmp_path)
    (tmp_path / name).write_bytes(change((tmp_path / name).read_bytes()))
    with pytest.raises(ValueError, match=message):
        ew.load(tmp_path)


def test_a_graph_without_features_is_learnt_from_its_labels():
    data = ew.read(nodes=NODES[["id", "team"]], edges=EDGES)
    assert fit(data, "team", epochs=60).metrics["test"]["accuracy"] > 0.9


@pytest.mark.parametrize("cue", ["kind", "direction", "weight"])
def test_edges_columns_and_directions_reach_the_model(cue):
    """The target is the value of one of two neighbours, and only the cue says which."""
    chance, count = np.random.default_rng(0), 400
    values, own = chance.normal(size=3 * count), np.arange(count)
    nodes = {"id": np.arange(3 * count), "x": values}
    nodes["y"] = np.r_[1000 + values[count : 2 * count], [np.nan] * (2 * count)]
    edges = {"from": np.r_[own + count, own], "to": np.r_[own, own + 2 * count]}
    if cue != "direction":
        edges[cue] = np.repeat(["heed", "skip"] if cue == "kind" else [9.0, 0.1], count)
    data = ew.read(nodes=nodes, edges=edges, directed=cue == "direction")
    predictor = fit(data, "y", epochs=100)
    test = predictor.split["test"]
    rmse = root_mean_squared_error(nodes["y"][test], predictor.predict()["prediction"][test])
    assert predictor.metrics["test"]["rmse"] == pytest.approx(rmse) and rmse < 0.45  # blind: 0.71


def test_graphs_own_features_count_and_one_new_graph_is_predicted():
    sizes, bonus = np.arange(80) % 5 + 2, np.random.default_rng(0).normal(size=80)
    rows = [(f"g{n}", node, node + 1) for n, size in enumerate(sizes) for node in range(size)]
    edges = pandas.DataFrame(rows, columns=["graph", "source", "target"])
    graphs = pandas.DataFrame(
        {"graph": edges["graph"].unique(), "bonus": bonus, "y": sizes + bonus}
    )
    predictor = fit(ew.read(edges=edges, graphs=graphs), "y", epochs=60)
    assert predictor.metrics["test"]["rmse"] < 0.4
    alone = predictor.predict(edges=edges[edges["graph"] == "g7"], graphs=graphs[7:8])
    with pytest.raises(ValueError, match="lacks the column 'graph'"):
        predictor.predict(edges=edges.rename(columns={"graph": "gid"}))
    assert alone["graph"].tolist() == ["g7"]
    assert alone["prediction"][0] == pytest.approx(predictor.predict()["prediction"][7], abs=1e-4)


class Own(torch.nn.Module):
    def __init__(self, in_dim, out_dim):
        super().__init__()
        self.first, self.last = torch.nn.Linear(in_dim, 8), ew.nn.SAGE(8, out_dim)

    def forward(self, graph, x):
        return self.last(graph, self.first(x).relu())


def test_a_users_module_is_trained_saved_and_loaded(tmp_path):
    data, module = ew.read(nodes=NODES, edges=EDGES), Own(4, 3)
    before = module.first.weight.clone()
    expected = fit(data, "team", model=module, epochs=9, out=tmp_path).predict()
    assert not torch.equal(module.first.weight, before)
    with pytest.raises(ValueError, match="no code is saved"):
        ew.load(tmp_path)
    found = ew.load(tmp_path, model=Own).predict(data)
    np.testing.assert_array_equal(found["probability_red"], expected["probability_red"])
    with pytest.raises(ValueError, match=r"must give 3 for each node.* not \(150, 5\)"):
        fit(data, "team", model=Own(4, 5))


def test_fit_leaves_torchs_random_numbers_alone():
    before = torch.get_rng_state()
    fit(ew.read("karate"), epochs=2)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(("stop", "folds"), [(2, None), (7, None), (14, 3)])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, monkeypatch, stop, folds):
    def train(**options):
        return fit(ew.read(nodes=NODES, edges=EDGES), "team", epochs=20, folds=folds, **options)

    def save_then_stop(self):
        save(self)
        saves.append(1)
        if len(saves) == stop:
            raise KeyboardInterrupt

    save, saves, whole = checkpoint.Checkpoint.save_if_due, [], train()
    monkeypatch.setattr(checkpoint, "SECONDS", 0)
    monkeypatch.setattr(checkpoint.Checkpoint, "save_if_due", save_then_stop)
    with pytest.raises(KeyboardInterrupt):
        train(out=tmp_path)
    for options, message in [
        ({}, "unfinished run; pass"),
        ({"resume": True, "seed": 1}, "other data"),
    ]:
        with pytest.raises(ValueError, match=message):
            train(out=tmp_path, **options)
    resumed = train(out=tmp_path, resume=True)
    assert resumed.metrics == whole.metrics and not (tmp_path / "checkpoint.safetensors").exists()
    np.testing.assert_array_equal(
        resumed.predict()["probability_red"], whole.predict()["probability_red"]
    )
    total = len(saves)
    train()
    assert len(saves) == 2 * total  # no check was done twice


def test_cross_validation_reports_every_fold():
    metrics = fit(ew.read(nodes=NODES, edges=EDGES), "team", model="gcn", epochs=5, folds=3).metrics
    folds = metrics["cross_validation"]
    assert len(folds["folds"]) == 3 and folds["folds"][0] == metrics["test"]
    assert folds["mean"]["loss"] == pytest.approx(
        np.mean([each["loss"] for each in folds["folds"]])
    )


def test_users_text_stays_text_in_the_report(tmp_path):
    markup = '</pre><script>alert("$x^$")</script>\x1b'
    names = {"red": markup, "green": "_hidden", **{old: f"{old}<img src=x>" for old in NODES["id"]}}
    nodes = NODES.replace(names).rename(columns={"hint": f"h{markup}", "team": f"<b>{markup}"})
    data = ew.read(nodes=nodes, edges=EDGES.replace(names))
    fit(data, f"<b>{markup}", model="gat", epochs=3, out=tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert not re.search("<script|<b>|<img src=x|https?:", page)
    assert "&lt;img src=x&gt;" in page.split("Neighbours that weigh most")[1]
    pictures = [
        ElementTree.fromstring(base64.b64decode(b)) for b in re.findall('base64,(.*?)"', page)
    ]
    assert len(pictures) == 3 and not any("script" in e.tag for svg in pictures for e in svg.iter())
    assert all("_hidden" in "".join(svg.itertext()) for svg in pictures[1:])
    assert json.loads((tmp_path / "model.json").read_text())["targets"][0]["classes"][0] == markup


ORDINARY = ["-5", "@name", "007", "+4915112345", "-1.5e-3", "a=b", "-", "@first.last-2", "-xYz_9Q"]
FORMULAS = ["=1+1", "+1+1", "-2+3", "@SUM(A1)", "-A1", " =x", "\t=x", "+cmd|' /c calc'!A0"]


def test_formulas_are_inert_in_csv_and_exact_in_parquet(tmp_path):
    assert [*map(inert, ORDINARY)] == ORDINARY
    name, ids = '=a"; DROP', np.array(ORDINARY + FORMULAS, object)
    table = Predictions.of({name: ids}, [("prediction", -np.ones(len(ids)))])
    table.save(tmp_path / "p.csv")
    table.save(tmp_path / "it's.parquet")
    written = pandas.read_csv(tmp_path / "p.csv", dtype=str)
    assert written[f"'{name}"].tolist() == ORDINARY + [f"'{cell}" for cell in FORMULAS]
    assert set(written["prediction"]) == {"-1"}
    exact = duckdb.execute("FROM read_parquet(?)", [str(tmp_path / "it's.parquet")]).fetchnumpy()
    assert exact[name].tolist() == ids.tolist()


def test_saving_a_loaded_model_over_itself_loses_nothing(run):
    before = {file.name: file.read_bytes() for file in run[0].iterdir()}
    ew.load(run[0]).save(run[0], overwrite=True)
    assert {file.name: file.read_bytes() for file in run[0].iterdir()} == before
