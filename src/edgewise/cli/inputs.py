"""The input options that all commands share."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

_FILES = {
    "nodes": "A table with a row for each node.",
    "edges": "A table with a row for each edge.",
    "graphs": "A table with a row for each graph.",
    "molecules": "A table with SMILES, an SDF file, or one SMILES string.",
    "dataset": "A known name, a benchmark folder or zip, a graph file, or a store.",
}
_COLUMNS = {
    "id": "The ids of the nodes or molecules.",
    "source": "Where each edge starts.",
    "destination": "Where each edge ends.",
    "weight": "Each edge's weight.",
    "graph_id": "The graph that each row belongs to.",
    "smiles_column": "The SMILES.",
}


def _parameter(name: str, kind: Any, panel: str, *flags: str, **details: Any) -> inspect.Parameter:
    option = Option(*flags or [f"--{name.replace('_', '-')}"], rich_help_panel=panel, **details)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, option],
    )


_HOW = "Reading tables"
_PARAMETERS = [
    *(_parameter(name, str, "Input", metavar="PATH", help=text) for name, text in _FILES.items()),
    _parameter("directed", bool, "Input", help="Keep each edge's direction."),
    *(_parameter(name, str, _HOW, metavar="COLUMN", help=text) for name, text in _COLUMNS.items()),
    _parameter(
        "header",
        bool,
        _HOW,
        "--header/--no-header",
        help="Whether the edges start with names.",
        show_default=False,
    ),
    _parameter("decimal", str, _HOW, metavar="MARK", help="A point or a comma."),
    _parameter(
        "encoding",
        str,
        _HOW,
        metavar="NAME",
        help="Such as cp1252 or utf-16.",
        show_default="utf-8",
    ),
]


def with_inputs(command: Callable[..., None]) -> Callable[..., None]:
    """The command's `inputs` gets those that the user gave, as options for `ew.read`."""

    @functools.wraps(command)
    def wrapper(**given: Any) -> None:
        inputs = {parameter.name: given.pop(parameter.name) for parameter in _PARAMETERS}
        if all(inputs[name] is None for name in _FILES):
            raise ValueError(
                "give an input: --nodes and --edges, --edges, --molecules or --dataset"
            )
        command(
            inputs={name: value for name, value in inputs.items() if value is not None}, **given
        )

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "inputs"]
    wrapper.__signature__ = inspect.Signature([*own, *_PARAMETERS])  # type: ignore[attr-defined]
    wrapper.__annotations__ = {p.name: p.annotation for p in [*own, *_PARAMETERS]}
    return wrapper
