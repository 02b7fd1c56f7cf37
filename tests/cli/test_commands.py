import csv
import json
import sys

import pytest

from edgewise.cli import main
from edgewise.cli.example import example
from edgewise.data import load_dataset
from tests.helpers import run_python
from tests.tables import write


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs it in an empty folder, and gives its exit status and all it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["edgewise", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def train(command):
    def run(*options, dataset="karate"):
        usual = ["--dataset", dataset, "--model", "gcn", "--epochs", 20, "--device", "cpu"]
        return command("train", *usual, *options)

    return run


def test_from_two_tables_to_predictions(command, tmp_path):
    ids = ["007", "7", "NA", "9007199254740993", "1.1", "1.10", "José"]
    nodes = "".join(f"{name},{n % 3},{'ab'[n % 2] * (n < 6)}\n" for n, name in enumerate(ids))
    edges = "".join(f"{name},007\n" for name in ids[1:] * 2)
    write(tmp_path, nodes="user,size\x1b[2J,plan\n" + nodes, edges=edges)
    files = "--nodes", "nodes.csv", "--edges", "edges.csv"
    counts = json.loads(command("info", *files, "--json")[1])
    assert (counts["graphs"], counts["nodes"], counts["edges"]) == (1, 7, 6)

    status, text = command("train", *files, "--target", "PLAN", "--epochs", 5, "--effort", "low")
    assert status == 0 and "6 repeated rows merged" in text and "no edges" in text
    assert r"size\x1b[2J: number" in text and "\x1b" not in text
    written = (tmp_path / "run/predictions.csv").read_text("utf-8")
    assert [line.split(",")[0] for line in written.splitlines()] == ["user", *ids]
    for _ in range(2):
        assert command("predict", "run", *files, "--out", "new.csv")[0] == 0
        assert (tmp_path / "new.csv").read_text("utf-8") == written
    status, text = command("predict", "run", *files, "--out", "nodes.csv")
    assert status == 1 and "--overwrite" in text
    assert (tmp_path / "nodes.csv").read_text("utf-8").endswith(nodes)


def test_a_killed_run_resumes(command, tmp_path):
    options = ["train", "--dataset", "karate", "--model", "gcn", "--out", tmp_path / "run"]
    script = (
        "import os, edgewise.cli, edgewise.tasks.checkpoint as c; save = c.Checkpoint.save_if_due;"
        "c.Checkpoint.save_if_due = lambda self: (save(self), os._exit(0)); edgewise.cli.main()"
    )
    run_python("-c", script, *map(str, options))
    assert "unfinished" in command("predict", "run", "--dataset", "karate")[1]
    status, text = command(*options, "--resume")
    assert status == 0 and "Resuming after" in text
    assert {file.name for file in (tmp_path / "run").iterdir()} == {
        "model.json", "weights.safetensors", "metrics.json",
        "predictions.csv", "split.csv", "report.html",
    }  # fmt: skip


def test_a_run_of_format_version_1_is_left_alone_and_explained(command, train, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/metrics.json").write_text('{"format_version": 1}')
    assert "kept no model" in command("predict", "run", "--dataset", "karate")[1]
    assert "already holds a run" in train("--out", "run")[1]


def test_the_metrics_describe_the_predictions(train, tmp_path):
    assert train("--out", "a/b", "--model", "GAT")[0] == 0
    with (tmp_path / "a/b/predictions.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["id", "prediction", "probability_Mr. Hi", "probability_Officer"]
    assert [row["id"] for row in rows] == [str(node) for node in range(34)]
    assert all(float(row[f"probability_{row['prediction']}"]) >= 0.5 for row in rows)
    data = load_dataset("karate")
    right = [rows[n]["prediction"] == data.classes[data.labels[n]] for n in data.split["test"]]
    metrics = json.loads((tmp_path / "a/b/metrics.json").read_text())
    assert metrics["test"]["accuracy"] == sum(right) / len(right)


def test_graphs_are_predicted_under_their_own_ids(train, tmp_path, data_folder):
    status, text = train("--model", "mpnn", "--epochs", 2, dataset=data_folder / "tu" / "MUTAG")
    assert status == 0 and "188 graphs" in text and "4 features, which mpnn reads" in text
    with (tmp_path / "run/predictions.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["id", "prediction", "probability_-1", "probability_1"]
    assert [row["id"] for row in rows] == [str(graph) for graph in range(1, 189)]


def test_a_seed_repeats_a_run_and_runs_get_folders_of_their_own(train, tmp_path):
    for seed in 4, 4, 5:
        train("--seed", seed)
    first, again, other = (
        (tmp_path / name / "predictions.csv").read_bytes() for name in ("run", "run-2", "run-3")
    )
    assert first == again != other


def test_a_run_is_replaced_only_on_request(train, tmp_path):
    train("--out", "run")
    (tmp_path / "run/notes.txt").write_text("mine")
    before = (tmp_path / "run/predictions.csv").read_bytes()
    status, text = train("--out", "run", "--seed", 1)
    assert status == 1 and "already holds a run" in text
    assert (tmp_path / "run/predictions.csv").read_bytes() == before
    assert train("--out", "run", "--seed", 1, "--overwrite")[0] == 0
    assert (tmp_path / "run/predictions.csv").read_bytes() != before
    assert (tmp_path / "run/notes.txt").read_text() == "mine"


def test_an_interrupted_run_leaves_the_earlier_one(train, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    train("--out", "run")
    before = {file: file.read_bytes() for file in (tmp_path / "run").iterdir()}
    monkeypatch.setattr("edgewise.tasks.report.render_report", interrupt)
    assert train("--out", "run", "--seed", 1, "--overwrite")[0] != 0
    assert {file: file.read_bytes() for file in before} == before


@pytest.mark.parametrize(
    ("options", "dataset", "message"),
    [
        (["--model", "gnc"], "karate", "unknown model 'gnc'; choose from gcn"),
        (["--model", "diffpool"], "karate", "diffpool classifies whole graphs"),
        (["--device", "tpu"], "karate", "'tpu' is not available"),
        ([], "\x1b[2J[red]", r"\x1b[2J[red]"),
        ([], ".", "holds no"),
        (["--target", "clob"], "karate", "did you mean 'club'?"),
        (["--task", "link"], "karate", "unknown task 'link'"),
        (["--edges", "e.csv"], "karate", "give one input"),
    ],
)
def test_errors_are_one_line_and_leave_nothing(train, tmp_path, options, dataset, message):
    status, text = train(*options, dataset=dataset)
    assert status == 1 and message in text and text.count("\n") == 1 and "\x1b" not in text
    assert not list(tmp_path.iterdir())


def test_help_does_not_wait_for_torch():
    result = run_python("-X", "importtime", "-m", "edgewise", "train", "--help")
    assert "--dataset" in result.stdout and "torch" not in result.stderr


def test_the_example_never_replaces_a_file_of_the_users(tmp_path):
    example(tmp_path)
    example(tmp_path)
    (tmp_path / "follows.csv").write_text("mine")
    with pytest.raises(ValueError, match=r"follows\.csv' exists"):
        example(tmp_path)
    assert (tmp_path / "follows.csv").read_text() == "mine"
