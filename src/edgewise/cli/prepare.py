"""`edgewise prepare`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from edgewise._terminal import progress, say
from edgewise.cli.inputs import with_inputs


@with_inputs
def prepare(
    inputs: dict[str, Any],
    out: Annotated[
        Path, Option(metavar="FOLDER", help="Where the store goes.", show_default=False)
    ],
    target: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="What train predicts by default.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a store in --out.")] = False,
) -> None:
    """Turn tables that may be larger than memory into a store, which --dataset opens."""
    import edgewise as ew

    with progress() as show:
        show("Reading the input and sorting its edges")
        data = ew.prepare(out=out, target=target or (), overwrite=overwrite, **inputs)
    say(str(data), *data.notes, f"Wrote the store {out}; give it to train as --dataset")
