"""`edgewise predict`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from edgewise._terminal import say
from edgewise.cli.inputs import with_inputs


@with_inputs
def predict(
    inputs: dict[str, Any],
    run: Annotated[Path, Argument(help="A folder that train wrote.", show_default=False)],
    out: Annotated[Path, Option(metavar="FILE", help="A .csv, .tsv or .parquet file.")] = Path(
        "predictions.csv"
    ),
    overwrite: Annotated[bool, Option("--overwrite", help="Let --out replace any file.")] = False,
    pairs: Annotated[
        str | None, Option(metavar="PATH", help="For links: a table of pairs to score.")
    ] = None,
    top: Annotated[
        int | None,
        Option(metavar="N", help="For links: how many to list a node.", show_default="10"),
    ] = None,
    sample: Annotated[
        bool | None,
        Option(
            "--sample/--no-sample",
            help="Compute layer by layer, or at once.",
            show_default="by memory",
        ),
    ] = None,
    device: Annotated[
        str | None, Option(metavar="NAME", help="cpu, cuda, ...", show_default="a GPU if any")
    ] = None,
) -> None:
    """Predict with a trained model, on new nodes, graphs or molecules."""
    if out.is_dir():
        raise ValueError(f"{str(out)!r} is a folder, and --out names a file")

    import edgewise as ew

    predictor = ew.load(run, device=device)
    data = predictor.read(**inputs)
    say(str(data), *data.notes)
    text_options = {
        name: inputs[name] for name in ("header", "decimal", "encoding") if name in inputs
    }
    predictions = predictor.predict(data, pairs=pairs, top=top, sample=sample, **text_options)
    # Earlier predictions can be made again, unlike whatever else a file may hold.
    if out.exists() and not overwrite and not predictions.are_like(out):
        raise ValueError(
            f"{str(out)!r} holds something other than these columns; choose another --out, "
            "or pass --overwrite"
        )
    predictions.save(out)
    say(*predictions.notes, f"Wrote {predictions.rows:,} rows to {out}")
