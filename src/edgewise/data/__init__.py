"""Data sets, their readers, and batches."""

from edgewise.data.catalog import load_dataset
from edgewise.data.dataset import UNLABELLED, Dataset
from edgewise.data.loader import Batch, GraphLoader

__all__ = ["UNLABELLED", "Batch", "Dataset", "GraphLoader", "load_dataset"]
