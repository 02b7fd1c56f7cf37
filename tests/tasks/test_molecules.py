import numpy as np
import pytest
from rdkit import Chem

import edgewise as ew
from edgewise.data.chemistry import scaffold
from edgewise.data.preparation import ColumnPlan, prepare_labels
from edgewise.data.split_plan import SplitPlan
from tests.tables import fit, write

CORES = ["c1ccccc1", "C1CCCCC1", "c1ccncc1", "C1CC1", "C1CCOC1", "C1CCC1", "c1ccsc1", "C"]
SMILES = [tail + core for core in CORES for tail in ["", "O", "OC", "CC", "OCC", "NCCC"]]
OXYGENS = np.array([smiles.count("O") for smiles in SMILES])


@pytest.fixture(scope="module")
def predictor():
    table = {"smiles": SMILES, "oxygens": OXYGENS + 0.5, "cheat": OXYGENS * 2.0}
    return fit(ew.read(molecules=table), "oxygens", epochs=40)


def test_only_the_structure_is_used_unless_columns_are_named(predictor):
    assert [name for _, name in predictor.trained.encoding.encoders] == [
        "(atoms)",
        "(bonds)",
        "(descriptors)",
    ]
    assert predictor.metrics["test"]["rmse"] < 0.7 * OXYGENS.std()
    data = ew.read(molecules={"smiles": SMILES, "y": OXYGENS, "heat": np.arange(48) % 5 / 2})
    encoding = prepare_labels(data, None, ColumnPlan(["y"], ["heat"]), SplitPlan()).encoding
    assert {("graph", "heat"), ("graph", "(descriptors)")} <= set(encoding.encoders)


@pytest.mark.parametrize("smiles", ["C", "OCc1ccncc1"])
def test_one_molecule_equals_its_row_in_a_larger_file(predictor, smiles):
    (alone,) = predictor.predict(molecules=smiles)["prediction"]
    assert alone == pytest.approx(predictor.predict()["prediction"][SMILES.index(smiles)], abs=1e-5)


def test_the_order_of_atoms_changes_nothing(predictor):
    same = ["C[C@H](N)/C=C/c1ccccc1O", "Oc1ccccc1/C=C/[C@@H](N)C"]
    assert len({Chem.CanonSmiles(smiles) for smiles in same}) == 1
    assert np.ptp(predictor.predict(molecules=same)["prediction"]) < 1e-5


def test_a_bad_smiles_gets_an_empty_row_and_no_row_shifts(predictor, tmp_path):
    data = ew.read(**write(tmp_path, molecules="name,SMILES\na,OC \n\nb,C1CC\nc,\nd,C\ne,C C"))
    assert [note.split(" of '")[0][-6:] for note in data.notes] == ["line 4", "line 5", "line 7"]
    predictor.predict(data).save(tmp_path / "out.csv")
    rows = [line.split(",") for line in (tmp_path / "out.csv").read_text().splitlines()]
    assert [row[0] for row in rows] == ["SMILES", "OC ", "C1CC", "", "C", "C C"]
    assert [bool(row[1]) for row in rows[1:]] == [True, False, False, True, False]
    assert float(rows[4][1]) == pytest.approx(
        predictor.predict(molecules="C")["prediction"][0], abs=1e-5
    )
    assert np.isnan(predictor.predict(molecules=["nonsense"])["prediction"]).all()


def test_an_sdf_with_hydrogens_equals_its_smiles(predictor, tmp_path):
    blocks = [Chem.MolToMolBlock(Chem.AddHs(Chem.MolFromSmiles(smiles))) for smiles in SMILES[:2]]
    text = f"one{blocks[0]}> <y>\n1.5\n\n$$$$\nbroken\n$$$$\ntwo{blocks[1]}$$$$\n"
    (tmp_path / "m.sdf").write_bytes(text.replace("\n", "\r\n").encode())
    data = ew.read(molecules=tmp_path / "m.sdf")
    found, expected = predictor.predict(data), predictor.predict()["prediction"]
    assert found["id"].tolist() == ["one", "broken", "two"] and data.graphs.numbers("y")[0] == 1.5
    np.testing.assert_allclose(found["prediction"], [expected[0], np.nan, expected[1]], atol=1e-5)


@pytest.mark.parametrize(("how", "group"), [("scaffold", scaffold), ("random", Chem.CanonSmiles)])
@pytest.mark.parametrize("folds", [None, 3])
def test_like_molecules_stay_in_one_part(how, group, folds):
    twice = np.array(SMILES + [Chem.CanonSmiles(smiles) for smiles in SMILES])
    data = ew.read(molecules={"smiles": twice, "y": np.arange(96) / 2})
    split = prepare_labels(data, None, ColumnPlan(["y"]), SplitPlan(how, folds=folds)).split
    parts = [set(map(group, twice[rows])) for rows in split.values()]
    assert len(parts) == 3 and sum(map(len, parts)) == len(set.union(*parts))


def test_several_targets_may_have_gaps():
    table = {
        "smiles": SMILES,
        "rings": [("1" in s, None)[n % 5 == 0] for n, s in enumerate(SMILES)],
    }
    table["size"] = [(len(s) + 0.5, None)[n % 3 == 0] for n, s in enumerate(SMILES)]
    predictor = fit(ew.read(molecules=table), ["rings", "size"], epochs=40)
    predictions = predictor.predict()
    assert [*predictions] == [
        "smiles", "rings_prediction", "rings_probability_False", "rings_probability_True",
        "size_prediction",
    ]  # fmt: skip
    assert np.corrcoef(predictions["size_prediction"], [*map(len, SMILES)])[0, 1] > 0.8
    assert predictor.metrics["train"]["targets"]["rings"]["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("m.csv", "C,methane\nCO,a\nCC,b"),
        ("m.csv", "C1CC\nCO\nCC"),
        ("m.smi", "C marsh gas\nCO\nCC b"),
    ],
)
def test_a_file_without_a_header_keeps_its_first_row(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert ew.read(molecules=tmp_path / name).smiles[1:].tolist() == ["CO", "CC"]
