"""Data sets and their readers."""

from edgewise.data.catalog import load_dataset
from edgewise.data.dataset import UNLABELLED, NodeDataset
from edgewise.data.loader import Batch, GraphLoader

__all__ = ["UNLABELLED", "Batch", "GraphLoader", "NodeDataset", "load_dataset"]
