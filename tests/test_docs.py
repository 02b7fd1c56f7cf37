import re

import pytest

import edgewise as ew
from edgewise.tasks.recipes import MODELS
from tests.helpers import ROOT, run_python


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/guide.md",
        "docs/own-layer.md",
        "docs/command-line.md",
        "docs/large-graphs.md",
    ],
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_python(str(ROOT / "examples/make_tables.py"), str(tmp_path / "demo"))
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})


def test_the_layer_table_is_complete():
    table = (ROOT / "docs/layers.md").read_text("utf-8")
    assert set(MODELS) == {*ew.models.LAYERS, "diffpool"}
    assert [name for name in MODELS if f"`{name}`" not in table] == []
    missing = {name for name in ew.nn.__all__ if f"`{name}(" not in table}
    assert missing == {"Coarsened", "GraphState", "Linear"}
