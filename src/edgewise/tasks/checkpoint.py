"""The state of an unfinished search, in one file that is replaced whole."""

import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from edgewise.tasks.storage import FORMAT_VERSION, write_whole
from edgewise.tasks.training import Trial, under

SECONDS = 5.0  # between checkpoints, or longer where writing one is slow
_WRITING_SHARE = 0.05


def packed(tensors: dict[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    """Copies, because safetensors refuses tied weights."""
    plain = torch.contiguous_format
    return save(
        {n: t.detach().cpu().clone(memory_format=plain) for n, t in tensors.items()}, metadata
    )


def _fingerprint(trials: Sequence[Trial], seed: int) -> str:
    prepared = trials[0].task.prepared
    inputs, x = prepared.inputs, prepared.inputs.x
    digest = hashlib.sha256(
        json.dumps([seed, *(asdict(trial.recipe) for trial in trials)]).encode()
    )
    features = [x.crow_indices(), x.col_indices(), x.values()] if x.is_sparse_csr else [x]
    for part in [
        inputs.data.pairs,
        prepared.truth,
        *prepared.split.values(),
        *features,
        inputs.edge_x,
    ]:
        digest.update(b"" if part is None else np.ascontiguousarray(part).data)
    return digest.hexdigest()


class Checkpoint:
    """Without a path it keeps nothing on disk."""

    def __init__(self, path: Path | None, resume: bool) -> None:
        self.path, self._due = path, 0.0
        self._stored: dict[str, Tensor] = {}
        self._record: dict[str, Any] = {"format_version": FORMAT_VERSION, "folds": []}
        if resume and path is not None and path.exists():
            try:
                with safe_open(path, "pt") as file:
                    self._record = json.loads(file.metadata()["record"])
                    self._stored = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            except (SafetensorError, KeyError, TypeError) as error:
                raise ValueError(
                    f"{str(path)!r} is damaged; pass --overwrite to start again"
                ) from error

    @property
    def finished_folds(self) -> list[dict[str, Any]]:
        """The test scores of a cross-validation so far. The caller adds to them."""
        return self._record["folds"]

    def begin(self, trials: Sequence[Trial], seed: int) -> int:
        """Restores the trials if there is anything to resume, and gives the epochs that saved."""
        self._trials = trials
        if self.path is None:
            return 0
        fingerprint = _fingerprint(trials, seed)
        if self._stored:
            if (self._record["format_version"], self._record["fingerprint"]) != (
                FORMAT_VERSION,
                fingerprint,
            ):
                raise ValueError(
                    f"the unfinished run in {str(self.path.parent)!r} had other data or options; "
                    "repeat its command with --resume, or pass --overwrite to start again"
                )
            for number, trial in enumerate(trials):
                trial.restore(under(number, self._stored))
        self._stored, self._record["fingerprint"] = {}, fingerprint
        return sum(trial.epoch for trial in trials)

    def save_if_due(self) -> None:
        if self.path is None or (start := time.monotonic()) < self._due:
            return
        tensors = {
            f"{n}/{name}": t
            for n, trial in enumerate(self._trials)
            for name, t in trial.snapshot().items()
        }
        write_whole(self.path, packed(tensors, {"record": json.dumps(self._record)}))
        self._due = start + max(
            SECONDS, (time.monotonic() - start) / _WRITING_SHARE * bool(SECONDS)
        )
