"""Data sets and their readers."""

from edgewise.data.catalog import load_dataset
from edgewise.data.dataset import UNLABELLED, NodeDataset

__all__ = ["UNLABELLED", "NodeDataset", "load_dataset"]
