"""Printing. Results go to standard output; progress and errors go to standard error."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console

_errors = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def _inert(text: str) -> str:
    """Names come from users' files, and must not drive the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(text: str) -> None:
    print(_inert(text), flush=True)


def report_error(error: Exception) -> None:
    _errors.print(_inert(f"Error: {error}"), style="red")


class _CompilationNotice(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _errors.print("Compiling kernels for this machine; later runs reuse them.")
        self.setLevel(logging.CRITICAL)  # once is enough


@contextmanager
def epoch_progress(epochs: int) -> Iterator[Callable[[int, str], None]]:
    """Gives `show(epoch, status)`: a live bar on a terminal, and a line now and then in a log."""
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    log, notice = logging.getLogger("edgewise.compile"), _CompilationNotice()
    log.setLevel(logging.INFO)
    log.addHandler(notice)
    columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}")
    bar = Progress(*columns, console=_errors, transient=True, disable=not _errors.is_terminal)
    task = bar.add_task("", total=epochs)

    def show(epoch: int, status: str) -> None:
        line = f"epoch {epoch}/{epochs}, {status}"
        bar.update(task, completed=epoch, description=line)
        if bar.disable and (epoch == 1 or epoch % 50 == 0):
            _errors.print(line)

    try:
        with bar:
            yield show
    finally:
        log.removeHandler(notice)
