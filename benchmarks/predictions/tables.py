"""Public data sets written as a user's tables, with a `split` column that both sides follow."""

import numpy as np
import pandas as pd
import scipy.sparse

GRAPHS = {
    "photo": "gnn_benchmark/amazon_photo/amazon_electronics_photo.npz",
    "cs": "gnn_benchmark/coauthor_cs/ms_academic_cs.npz",
    "tolokers": "heterophilous/tolokers/tolokers.npz",
    "lastfm": "musae/lastfm_asia",
}
# The file, its task, and its targets; None for all columns but the last two.
MOLECULES = {
    "esol": (
        "molecules/esol/delaney-processed.csv",
        "regression",
        ["measured log solubility in mols per litre"],
    ),
    "bbbp": ("molecules/bbbp/BBBP.csv", "classification", ["p_np"]),
    "tox21": ("molecules/tox21/tox21.csv", "classification", None),
    "zinc": ("molecules/zinc12k/zinc12k.csv", "regression", ["y"]),
}
_ZINC_ROWS = 3360


def _random_split(count, train_share, seed):
    place = np.random.default_rng(seed).permutation(count) / count
    return np.select([place < train_share, place < (1 + train_share) / 2], ["train", "val"], "test")


def graph_arrays(data, name, seed):
    """Features, pairs, labels and split."""
    path = data / GRAPHS[name]
    if name == "lastfm":
        labels = pd.read_csv(path / "lastfm_asia_target.csv")["target"].to_numpy()
        pairs = pd.read_csv(path / "lastfm_asia_edges.csv").to_numpy()
        return np.empty((len(labels), 0)), pairs, labels, _random_split(len(labels), 0.6, seed)
    file = np.load(path)
    if name == "tolokers":
        split = np.select(
            [file["train_masks"][seed], file["val_masks"][seed]], ["train", "val"], "test"
        )
        return file["node_features"], file["edges"], file["node_labels"], split
    adjacency, x = (
        scipy.sparse.csr_array(
            tuple(file[f"{key}_{part}"] for part in ("data", "indices", "indptr")),
            tuple(file[f"{key}_shape"]),
        )
        for key in ("adj", "attr")
    )
    pairs = np.stack(adjacency.nonzero(), axis=1)
    return x.toarray(), pairs, file["labels"], _random_split(x.shape[0], 0.6, seed)


def write_graph(data, name, seed, folder):
    x, pairs, labels, split = graph_arrays(data, name, seed)
    if name == "cs":
        words = np.array([f"w{column}" for column in range(x.shape[1])])
        nodes = pd.DataFrame({"words": [" ".join(words.repeat(row.astype(int))) for row in x]})
    else:
        nodes = pd.DataFrame(x).add_prefix("x")
    nodes = nodes.assign(label=labels, split=split)
    nodes.to_csv(folder / "nodes.csv", index_label="id", float_format="%.8g")
    pd.DataFrame(pairs, columns=["source", "target"]).to_csv(folder / "edges.csv", index=False)


def write_molecules(data, name, seed, folder):
    """Gives the targets. Rows that RDKit cannot parse are left out, as chemprop stops at one."""
    from rdkit import Chem, rdBase

    file, _, targets = MOLECULES[name]
    table = pd.read_csv(data / file, nrows=_ZINC_ROWS if name == "zinc" else None)
    targets = targets or list(table.columns[:-2])
    table["smiles"] = table["smiles"].str.strip()
    with rdBase.BlockLogs():
        table = table[[Chem.MolFromSmiles(smiles) is not None for smiles in table["smiles"]]]
    table = table[["smiles", *targets]].assign(split=_random_split(len(table), 0.8, seed))
    table.to_csv(folder / "molecules.csv", index=False, float_format="%.8g")
    return targets
