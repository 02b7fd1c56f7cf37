"""The command line. Each command imports torch only when it runs, so that `--help` is quick."""

import atexit
import gc
import sys

import typer

from edgewise._terminal import report_error
from edgewise.cli.example import example
from edgewise.cli.info import info
from edgewise.cli.predict import predict
from edgewise.cli.prepare import prepare
from edgewise.cli.train import train

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in train, predict, info, prepare, example:
    app.command()(command)


@app.callback()
def _introduction() -> None:
    """From tables, graph files or molecules to predictions, with graph neural networks."""


def main() -> None:
    # Torch makes so many objects that searching them for cycles slows both start and exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="edgewise")
    except (ValueError, OSError) as error:
        report_error(error)
        sys.exit(1)
