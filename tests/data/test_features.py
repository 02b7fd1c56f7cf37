"""What is made of each column."""

import json

import numpy as np
import pandas
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

import edgewise as ew
from edgewise.data.features import Encoding, fit_encoding
from edgewise.data.inputs import Inputs
from edgewise.data.preparation import ColumnPlan, prepare_labels
from edgewise.data.split_plan import SplitPlan
from tests.helpers import assert_close
from tests.tables import fit, write

ROWS = np.arange(60)


def nodes_with(**columns):
    rows = len(next(iter(columns.values())))
    return ew.read(nodes={"id": np.arange(rows), **columns}, edges={"from": [0], "to": [0]})


def encoded(cells, later=None):
    """Through JSON, as a saved model does it."""
    data = nodes_with(c=cells)
    saved = json.dumps(fit_encoding(data, None, {}).saved())
    inputs = Inputs(nodes_with(c=later or cells), Encoding.loaded(**json.loads(saved)))
    return inputs.x.to_dense()


def prepared(task=None, plan=None, **columns):
    return prepare_labels(nodes_with(**columns), task, ColumnPlan(["y"], **plan or {}), SplitPlan())


@pytest.mark.parametrize(
    ("name", "cells", "remark"),
    [
        ("c", ROWS * 1.5, "number"),
        ("c", ["1", "NA", "", "2.5"], "number, with gaps"),
        ("c", ["yes", "No", "TRUE", "false"], "boolean"),
        ("c", ["01", "02"] * 5, "category (2 values)"),
        ("city_id", ROWS % 4, "category (4 values)"),
        ("edge_type", ROWS % 3, "category (3 values)"),
        ("c", ["New York", "San José"] * 9, "category (2 values)"),
        ("c", [f"likes tea {n}" for n in ROWS], "text (2 words)"),
        ("c", ["2024-01-31", "2024-02-01T10:00:00Z"], "date"),
        ("c", ["31/01/2024", "01/02/2024"], "date"),
        ("c", ["Jan 5, 2024", "Feb 15, 2024"], "date"),
        ("c", ["01/01/2024", "01/02/2024", "01/03/2024"], "date"),
        ("c", ["09:30", "17:05", "23:59"], "date"),
        ("c", ["a"] * 5, "not a feature: the same in every row"),
        ("c", ["", "", ""], "not a feature: empty"),
        ("c", ROWS[::-1], "not a feature: an id"),
        ("userId", ROWS * 77, "not a feature: an id"),
        ("c", [f"k-{n}" for n in ROWS], "not a feature: an id, or different in nearly every row"),
    ],
)
def test_kinds(name, cells, remark):
    assert fit_encoding(nodes_with(**{name: cells}), None, {}).remarks["node", name] == remark


def test_numbers_are_standardised_and_a_later_gap_is_the_mean():
    assert_close(encoded([1, 3, 1, 3], [2, 5, None]), [[0], [3], [0]])
    assert_close(encoded([1, 3, None]), [[-1, 0], [1, 0], [0, 1]])


def test_an_outlier_does_not_flatten_the_rest():
    assert encoded([*ROWS * 1.5, 1e12])[:-1].std() > 0.1


def test_a_new_category_is_all_zeros_and_a_code_matches_its_number():
    assert encoded(["1", "x"] * 3, ["x", "new", "1.0"]).tolist() == [[0, 1], [0, 0], [1, 0]]
    assert encoded(["1", "x"] * 3, [1, 2]).tolist() == [[1, 0], [0, 0]]


def test_dates_keep_the_order_of_day_and_month_from_training():
    cells = ["31/01/2024", "01/02/2024", "05/06/2024"]
    assert_close(encoded(cells, ["01/02/2024", "2024-02-01"]), encoded(cells)[[1, 1]])


def test_text_is_tf_idf_and_stays_sparse():
    chance = np.random.default_rng(0)
    texts = [" ".join(f"w{n}" for n in chance.integers(150, size=12)) for _ in range(99)] + [""]
    expected = TfidfVectorizer(min_df=2, sublinear_tf=True).fit_transform(texts).toarray()
    np.testing.assert_allclose(encoded(texts), 4 * expected, atol=1e-3)
    data = nodes_with(c=texts)
    assert Inputs(data, fit_encoding(data, None, {})).x.is_sparse_csr


def test_a_column_of_lists_is_a_vector():
    nodes = pandas.DataFrame({"id": [0, 1, 2], "v": [[1.0, 5.0], None, [3.0, 5.0]]})
    data = ew.read(nodes=nodes, edges={"from": [0], "to": [1]})
    assert_close(Inputs(data, fit_encoding(data, None, {})).x, [[-1, 0], [0, 0], [1, 0]])


@pytest.mark.parametrize(
    ("cells", "later", "message"),
    [
        ([*ROWS, "oops"], None, "row 61 of 'nodes' has 'oops' in the column 'c', which is not a"),
        (["01/02/2024", "03/04/2024"], None, "the day or the month may come first"),
        ([1.5, 2], ["two"], "'two' .* not a number, as it was in training"),
    ],
)
def test_unclear_cells_are_named(cells, later, message):
    with pytest.raises(ValueError, match=message):
        encoded(cells, later)


def test_a_comma_that_may_mark_thousands_is_asked_about(tmp_path):
    (tmp_path / "n.csv").write_text('id,c\n0,"1,250"\n1,7\n')
    files = {"nodes": tmp_path / "n.csv", "edges": {"from": [0], "to": [1]}}
    with pytest.raises(ValueError, match=r"line 2 .* thousands or decimals"):
        ew.read(**files).nodes.numbers("c")
    assert [ew.read(**files, decimal=mark).nodes.numbers("c")[0] for mark in ".,"] == [1250, 1.25]


@pytest.mark.parametrize(
    ("cells", "task", "classes"),
    [
        (ROWS % 3, None, ["0", "1", "2"]),
        (ROWS % 3, "regression", None),
        (ROWS * 7, None, None),
        (ROWS % 3 + 0.5, None, None),
        (["1.10", "1.1"] * 30, "classification", ["1.1", "1.10"]),
        (["1.0", "0.0", ""] * 20, None, ["0.0", "1.0"]),
        (["Pro", "pro", "pro", "none", "N/A"] * 12, None, ["none", "pro"]),
        ([10, 9, -1] * 20, None, ["-1", "9", "10"]),
    ],
)
def test_the_task_follows_from_the_target(cells, task, classes):
    assert prepared(task, y=cells).targets[0].classes == classes


def test_na_among_codes_is_asked_about():
    regions = ["NA", "EMEA", "APAC"] * 20
    with pytest.raises(ValueError, match="--missing NA"):
        prepared(y=regions)
    predictors = (fit(nodes_with(y=regions), "y", missing=word, epochs=1) for word in ("NA", ""))
    assert [each.trained.targets[0].width for each in predictors] == [2, 3]


def test_a_named_gap_holds_for_features_and_for_later_inputs():
    predictor = fit(
        nodes_with(y=ROWS % 2, c=[*ROWS[2:] / 2, -999, -999]), "y", missing="-999", epochs=1
    )
    assert predictor.trained.encoding.encoders["node", "c"].center == 15.25
    _, first, second, third = predictor.predict(nodes_with(c=[0, -999, None, -998]))[
        "probability_1"
    ]
    assert first == pytest.approx(second) != third


def test_a_target_of_numbers_with_units_is_not_taken_for_classes():
    with pytest.raises(ValueError, match="differs in most rows"):
        prepared(y=[f"{n} kg" for n in ROWS])


def test_a_row_without_a_label_is_in_no_part():
    split = prepared(y=["a", "b", None] * 20).split
    assert sorted(np.concatenate([*split.values()])) == [n for n in ROWS if n % 3 != 2]


LETTERS = np.array(["a", "b", "c"])[ROWS % 3]


@pytest.mark.parametrize(
    ("y", "copy"),
    [
        (LETTERS, LETTERS),
        (LETTERS, ROWS % 3 * 10),
        (LETTERS, np.where(ROWS % 5, LETTERS, None)),
        (LETTERS, np.where(ROWS % 5, LETTERS, "unknown")),
        (LETTERS, LETTERS == "b"),
        (LETTERS, np.where(LETTERS == "b", ROWS * 1.5, np.nan)),
        (ROWS * 1.5, ROWS * 150 * (ROWS % 9 > 0)),
        (ROWS * 1.5, 32 - ROWS * 2.7),
        (ROWS * 1.5, np.exp(ROWS / 9)),
    ],
)
def test_a_copy_of_the_target_is_a_feature_only_on_request(y, copy):
    encoding = prepared(y=y, c=copy, other=ROWS % 7 / 2).encoding
    assert [*encoding.encoders] == [("node", "other")] and "copies" in encoding.remarks["node", "c"]
    asked = prepared(plan={"features": ["c"]}, y=y, c=copy, other=ROWS % 7 / 2).encoding
    assert [*asked.encoders] == [("node", "c")] and "Warning" in asked.remarks["node", "c"]


def test_a_column_that_determines_the_target_is_pointed_out_and_a_rare_class_is_no_cause():
    assert "determines" in prepared(y=ROWS % 2, c=ROWS % 4).encoding.remarks["node", "c"]
    rows = np.arange(1000)
    assert prepared(y=rows < 9, c=rows % 4).encoding.remarks["node", "c"] == "number"


def test_a_near_copy_is_pointed_out():
    noisy = ROWS + np.random.default_rng(0).normal(size=60)
    assert "nearly equals" in prepared(y=ROWS * 1.5, c=noisy).encoding.remarks["node", "c"]


def test_an_edge_column_that_copies_an_ends_target_is_left_out():
    y, (source, target) = np.random.default_rng(0).integers(3, size=60), (ROWS, ROWS * 7 % 60)
    edges = {"from": source, "to": target, "from_y": y[source], "to_y": y[target], "w": ROWS / 3}
    data = ew.read(nodes={"id": ROWS, "y": y}, edges=edges)
    assert [*prepare_labels(data, None, ColumnPlan(["y"]), SplitPlan()).encoding.encoders] == [
        ("edge", "w")
    ]


def test_a_later_file_is_read_with_the_decimal_mark_of_training(tmp_path):
    rows = "".join(f"{n};{n + 1}.250;{n % 2}\n" for n in ROWS)
    edges, (file,) = {"from": [0], "to": [1]}, write(tmp_path, n="id;c;y\n" + rows).values()
    predictor = fit(ew.read(nodes=file, edges=edges, decimal=","), "y", epochs=1)
    later = predictor.predict(nodes=file, edges=edges)
    np.testing.assert_array_equal(later["probability_1"], predictor.predict()["probability_1"])
    with pytest.raises(ValueError, match="a point may mark thousands"):
        predictor.predict(ew.read(nodes=file, edges=edges))
