"""The state of an unfinished search, in one file that is replaced whole."""

import hashlib
import json
import time
import zlib
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from torch import Tensor

from edgewise.tasks import workers
from edgewise.tasks.storage import FORMAT_VERSION, write_whole
from edgewise.tasks.tensors import packed, under
from edgewise.tasks.training import Trial

SECONDS = 5.0  # between checkpoints, or longer where writing one is slow
_WRITING_SHARE = 0.05


def _fingerprint(trials: Sequence[Trial], seed: int) -> str:
    prepared = trials[0].task.prepared
    settings = [seed, prepared.encoding.saved(), *(asdict(trial.recipe) for trial in trials)]
    arrays = [prepared.inputs.data.pairs, prepared.truth, *prepared.split.values()]
    for table in prepared.encoding.tables(prepared.inputs.data).values():
        for column in table.columns.values():
            values = column.codes if column.numbers is None else column.numbers
            arrays += [values] if isinstance(values, np.ndarray) else [values.data, values.indices]
    sums = [
        zlib.crc32(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data) for array in arrays
    ]
    return hashlib.sha256(json.dumps([settings, sums]).encode()).hexdigest()


def _read(path: Path | None) -> tuple[dict[str, Any], dict[str, Tensor]]:
    if path is None or not path.exists():
        return {"format_version": FORMAT_VERSION, "folds": [], "is_sampled": None}, {}
    try:
        with safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            return json.loads(file.metadata()["record"]), tensors
    except (SafetensorError, KeyError, TypeError) as error:
        raise ValueError(f"{str(path)!r} is damaged; pass --overwrite to start again") from error


class Checkpoint:
    """Without a path it keeps nothing on disk. Only the first worker touches the file."""

    def __init__(self, path: Path | None, resume: bool) -> None:
        self.path, self._due = path, 0.0
        self._record, self._stored = workers.by_first(lambda: _read(path if resume else None))

    @property
    def was_sampled(self) -> bool | None:
        """The memory available may have changed since, and the run must go on as it began."""
        return self._record["is_sampled"]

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
        self._record["is_sampled"] = bool(trials[0].recipe.fanouts)
        return sum(trial.epoch for trial in trials)

    def save_if_due(self) -> None:
        if self.path is None or workers.rank() or (start := time.monotonic()) < self._due:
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
