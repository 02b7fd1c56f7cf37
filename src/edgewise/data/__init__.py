"""Readers, features, splits and batches."""

from edgewise.data.dataset import Dataset, load_dataset
from edgewise.data.graph_data import Data
from edgewise.data.loader import Batch, GraphLoader
from edgewise.data.readers.reading import prepare, read

__all__ = ["Batch", "Data", "Dataset", "GraphLoader", "load_dataset", "prepare", "read"]
