"""The folder that a run leaves behind."""

import csv
import itertools
import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from edgewise.data import Dataset
from edgewise.tasks.training import Outcome

FORMAT_VERSION = 1
_FILES = "predictions.csv", "metrics.json"


def _new_folder() -> Path:
    """The first of run, run-2, ... that is free. Creating it is what claims it."""
    for number in itertools.count(1):
        folder = Path("run" if number == 1 else f"run-{number}")
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


@contextmanager
def staged_run(folder: Path | None, overwrite: bool) -> Iterator[tuple[Path, Path]]:
    """The run's folder, and one inside it to write to.

    An unusable folder is refused before the work starts. The files move into place only when
    all are whole, so a failure leaves an earlier run as it was.
    """
    is_new = folder is None or not folder.exists()
    folder = folder or _new_folder()

    def refuse_earlier_run() -> None:
        if not overwrite and any((folder / name).exists() for name in _FILES):
            raise ValueError(
                f"{str(folder)!r} already holds a run; choose another --out, or pass --overwrite"
            )

    if folder.is_file():
        raise ValueError(f"{str(folder)!r} is a file, and --out names a folder")
    refuse_earlier_run()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder) as staging:
            yield folder, Path(staging)
            refuse_earlier_run()  # another may have finished meanwhile
            for name in _FILES:
                (Path(staging) / name).replace(folder / name)
    finally:
        if is_new:
            with suppress(OSError):  # it goes only if it is empty
                folder.rmdir()


def write_run(folder: Path, data: Dataset, outcome: Outcome, settings: dict[str, Any]) -> None:
    with (folder / "predictions.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["id", "prediction", *(f"probability_{name}" for name in data.classes)])
        for number, row in enumerate(outcome.probabilities.numpy(), data.first_id):
            writer.writerow([number, data.classes[row.argmax()], *row])
    metrics = {
        "format_version": FORMAT_VERSION,
        "dataset": data.name,
        **settings,
        "epochs": outcome.epochs,
        "best_epoch": outcome.best_epoch,
        **{part: score._asdict() for part, score in outcome.scores.items()},
    }
    (folder / "metrics.json").write_text(json.dumps(metrics, indent=2) + "\n", "utf-8")
