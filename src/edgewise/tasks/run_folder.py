"""The folder that a run leaves behind."""

import itertools
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edgewise.tasks.storage import UNFINISHED, put_in_place, staging

CHECKPOINT = "checkpoint.safetensors"
# In the order that they are put in place. With the last, the folder holds a model.
FILES = (
    "predictions.csv",
    "split.csv",
    "report.html",
    "metrics.json",
    "weights.safetensors",
    "model.json",
)


def default_folder(resume: bool, is_restart: bool) -> Path:
    """The first of run, run-2, ... that is free, or to resume, the latest that is unfinished."""
    found = [*Path().glob(f"run/{CHECKPOINT}"), *Path().glob(f"run-[0-9]*/{CHECKPOINT}")]
    if found and (resume or is_restart):
        return max(found, key=lambda path: path.stat().st_mtime).parent
    if resume:
        raise ValueError("there is no unfinished run here to resume; name its folder with --out")
    names = (Path("run" if number == 1 else f"run-{number}") for number in itertools.count(1))
    return next(folder for folder in names if not folder.exists())


class RunFolder:
    """An unusable folder is refused at once, before any work is done."""

    def __init__(self, path: str | Path, overwrite: bool, resume: bool = False) -> None:
        self.path = Path(path).expanduser()
        self.checkpoint = self.path / CHECKPOINT
        if self.path.is_file():
            raise ValueError(f"{str(self.path)!r} is a file, and --out names a folder")
        is_unfinished = self.checkpoint.exists()
        if is_unfinished and not (resume or overwrite):
            raise ValueError(
                f"{str(self.path)!r} holds an unfinished run; pass --resume to go on with it, "
                "or --overwrite to start again"
            )
        # A checkpoint beside an earlier run shows that its replacement was asked for.
        self._may_replace = overwrite or is_unfinished
        self._refuse_earlier_run()

    def _refuse_earlier_run(self) -> None:
        present = [name for name in FILES if (self.path / name).exists()]
        if present and not self._may_replace:
            what = "a run" if "metrics.json" in present else " and ".join(present)
            raise ValueError(
                f"{str(self.path)!r} already holds {what}; choose another --out, "
                "or pass --overwrite"
            )

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Makes the folder, and takes a new one away again if nothing comes of the run."""
        is_new = not self.path.exists()
        with staging(self.path):  # which shows that it can be written to
            pass
        try:
            yield
        finally:
            if is_new:
                with suppress(OSError):
                    self.path.rmdir()

    @contextmanager
    def publishing(self) -> Iterator[Path]:
        """Where to write. The files move into place only when all are whole."""
        with staging(self.path) as folder:
            yield folder
            self._refuse_earlier_run()  # another may have finished meanwhile
            old, new = (each / "model.json" for each in (self.path, folder))
            is_same_model = old.exists() and old.read_bytes() == new.read_bytes()
            for name in FILES:
                if (folder / name).exists():
                    put_in_place(folder / name, self.path / name)
                elif not is_same_model:
                    (self.path / name).unlink(missing_ok=True)
        self.checkpoint.unlink(missing_ok=True)
        for killed in self.path.glob(f"{UNFINISHED}*"):
            shutil.rmtree(killed, ignore_errors=True)
