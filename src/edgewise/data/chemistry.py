"""What a molecule's structure gives: features of its atoms, of its bonds and of the whole.

Saved models depend on these columns and their order.
"""

from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np

from edgewise.data.table import Column

_ELEMENTS = [1, 3, 5, 6, 7, 8, 9, 11, 14, 15, 16, 17, 19, 20, 26, 29, 30, 33, 34, 35, 50, 53, 80]
# Element, neighbours, hydrogens, charge, hybridisation and smallest ring. Any other value has a
# column too.
_ATOM_VALUES = _ELEMENTS, range(5), range(4), range(-1, 2), range(2, 5), (0, 3, 4, 5, 6, 7)
# Single, double, triple or aromatic; and none, any, Z or E.
_BOND_VALUES = (1, 2, 3, 12), range(4)
_STEREOCENTRE = {"R": 1, "S": -1}


def rdkit() -> Any:
    try:
        import rdkit.Chem.rdMolDescriptors
        import rdkit.Chem.Scaffolds.MurckoScaffold
    except ImportError as error:
        raise ValueError(
            "molecules need RDKit: install edgewise with its extra 'chem', or run pip install rdkit"
        ) from error
    return rdkit


def scaffold(smiles: str) -> str:
    """Bemis and Murcko's: the rings and the chains between them."""
    return rdkit().Chem.Scaffolds.MurckoScaffold.MurckoScaffoldSmiles(smiles)


class Molecules:
    """Collects molecules one at a time, so that none need be kept."""

    def __init__(self) -> None:
        self._chem = rdkit().Chem
        self._atoms, self._bonds, self._wholes = array("f"), array("f"), array("d")
        self._pairs, self._count = array("q"), 0
        self.sizes: list[int] = []
        self.smiles: list[str | None] = []

    def add(self, molecule: Any) -> None:
        """None stands for one that could not be read, and becomes an empty graph."""
        size = 0 if molecule is None else molecule.GetNumAtoms()
        self.sizes.append(size)
        self.smiles.append(self._chem.MolToSmiles(molecule) if size else None)
        self._wholes.extend(self._descriptors(molecule) if size else [np.nan] * 9)
        if not size:
            return
        smallest_ring = molecule.GetRingInfo().MinAtomRingSize
        for place, atom in enumerate(map(molecule.GetAtomWithIdx, range(size))):
            # Unlike the chiral tag, R or S does not depend on the order of the atoms.
            hand = atom.GetProp("_CIPCode") if atom.HasProp("_CIPCode") else ""
            self._atoms.extend((
                atom.GetAtomicNum(), atom.GetDegree(), atom.GetTotalNumHs(), atom.GetFormalCharge(),
                int(atom.GetHybridization()), smallest_ring(place),
                atom.GetIsAromatic(), _STEREOCENTRE.get(hand, 0), atom.GetMass() / 100,
            ))  # fmt: skip
        for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())):
            kind, stereo = int(bond.GetBondType()), int(bond.GetStereo())
            self._bonds.extend((kind, stereo, bond.GetIsConjugated(), bond.IsInRing()))
            self._pairs.extend(
                (self._count + bond.GetBeginAtomIdx(), self._count + bond.GetEndAtomIdx())
            )
        self._count += size

    def _descriptors(self, molecule: Any) -> list[float]:
        of = self._chem.rdMolDescriptors
        counts = (
            of.CalcNumLipinskiHBD,
            of.CalcNumLipinskiHBA,
            of.CalcNumRings,
            of.CalcNumAromaticRings,
        )
        others = of.CalcExactMolWt, of.CalcTPSA, of.CalcFractionCSP3
        return [*of.CalcCrippenDescriptors(molecule), *(each(molecule) for each in counts + others)]

    @property
    def pairs(self) -> np.ndarray:
        return np.array(self._pairs, np.int64).reshape(-1, 2)

    def columns(self) -> tuple[Column, Column, Column]:
        """Of atoms, bonds and molecules."""
        return (
            _one_hot(np.array(self._atoms).reshape(-1, 9), _ATOM_VALUES),
            _one_hot(np.array(self._bonds).reshape(-1, 4), _BOND_VALUES),
            Column(np.array(self._wholes).reshape(-1, 9)),
        )


def _one_hot(rows: np.ndarray, values: Sequence[Sequence[int]]) -> Column:
    """The first columns are categories with these values, and the others stay as they are."""
    parts = []
    for cells, known in zip(rows.T, values, strict=False):
        matches = cells[:, None] == np.array(known)
        parts += [matches, ~matches.any(1)]
    return Column(np.column_stack([*parts, rows[:, len(values) :]]), kind="ready")
