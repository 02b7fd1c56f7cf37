"""What an earlier version stored must open, with the same predictions.

Never write these again. For a new format version, add another beside them.
"""

import numpy as np
import pandas
import pytest

import edgewise as ew
from tests.helpers import ROOT

FIXTURES = ROOT / "tests/fixtures"
TABLES = {"nodes": FIXTURES / "users.csv", "edges": FIXTURES / "follows.csv"}


@pytest.mark.parametrize(
    ("run", "inputs"),
    [
        ("nodes-v2", TABLES),
        ("nodes-v2", {"dataset": FIXTURES / "store-v1"}),
        ("molecules-v2", {"molecules": FIXTURES / "molecules.csv"}),
    ],
)
@pytest.mark.parametrize("sample", [None, True])
def test_stored_models_and_stores_predict_as_they_did(run, inputs, sample):
    sample = None if "molecules" in inputs else sample
    found = pandas.DataFrame(ew.load(FIXTURES / run).predict(ew.read(**inputs), sample=sample))
    stored = pandas.read_csv(FIXTURES / run / "predictions.csv")
    pandas.testing.assert_frame_equal(found, stored, check_dtype=False, atol=1e-4)
    assert np.ptp(stored.iloc[:, -1]) > 0.1
