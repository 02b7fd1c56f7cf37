"""`edgewise info`."""

import json
from typing import Annotated, Any

from typer import Option

from edgewise._terminal import say
from edgewise.cli.inputs import with_inputs


@with_inputs
def info(
    inputs: dict[str, Any],
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Count an input's graphs, nodes and edges, and say what each column holds."""
    from edgewise.data import read
    from edgewise.data.kinds import column_lines, survey

    data = read(**inputs)
    remarks, counts = survey(data), data.summary()
    if as_json:
        columns = [
            {"table": per, "name": name, "kind": kind} for (per, name), kind in remarks.items()
        ]
        print(json.dumps(counts | {"columns": columns, "notes": data.notes}, indent=2))
        return
    say(str(data), *data.notes)
    if counts["isolated_nodes"]:
        say(f"{counts['isolated_nodes']:,} nodes have no neighbour.")
    say(*column_lines(remarks))
