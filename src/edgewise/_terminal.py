"""Printing. Results go to standard output; progress and errors go to standard error."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console

_errors = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_LOG_SECONDS = 15


def _inert(text: str) -> str:
    """Names come from users' files, and must not drive the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(*lines: str) -> None:
    for line in lines:
        print(_inert(line), flush=True)


def report_error(error: object) -> None:
    _errors.print(_inert(f"Error: {error}"), style="red")


class _CompilationNotice(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _errors.print("Compiling kernels for this machine; later runs reuse them.")
        self.setLevel(logging.CRITICAL)  # once is enough


@contextmanager
def progress(quiet: bool = False) -> Iterator[Callable[[str], None]]:
    """Gives `show(status)`: a live line on a terminal, and a line now and then in a log."""
    if quiet:
        yield lambda status: None
        return
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    log, notice = logging.getLogger("edgewise.compile"), _CompilationNotice()
    log.setLevel(logging.INFO)
    log.addHandler(notice)
    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    line = Progress(*columns, console=_errors, transient=True, disable=not _errors.is_terminal)
    task, due = line.add_task(""), 0.0

    def show(status: str) -> None:
        nonlocal due
        line.update(task, description=status)
        if line.disable and time.monotonic() > due:
            _errors.print(status)
            due = time.monotonic() + _LOG_SECONDS

    try:
        with line:
            yield show
    finally:
        log.removeHandler(notice)
