"""The command line. Each command imports torch only when it runs, so that `--help` is quick."""

import sys

import typer

from edgewise.cli.terminal import report_error
from edgewise.cli.train import train

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(train)


@app.callback()
def _introduction() -> None:
    """Train graph neural networks."""


def main() -> None:
    try:
        app(prog_name="edgewise")
    except (ValueError, OSError) as error:
        report_error(error)
        sys.exit(1)
