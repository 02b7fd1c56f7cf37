"""Every code block of the README and the manual runs, in its page's order, in an empty folder."""

import re
import shlex
import shutil
from dataclasses import replace

import pytest
from typer.testing import CliRunner

import edgewise as ew
from edgewise.cli import app
from edgewise.tasks import candidates
from edgewise.tasks.recipes import MODELS
from tests.helpers import ROOT, run_python

PAGES = {
    page.name: re.findall(
        r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


def run_command(program, *arguments):
    if program == "edgewise":  # in this process, to spare each command the import of torch
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return
    if program == "pip":  # a copy of the checkout, into a folder, and without what it depends on
        shutil.copytree(ROOT / "src", "src", ignore=shutil.ignore_patterns("__pycache__"))
        for name in "pyproject.toml", "README.md", "LICENSE":
            shutil.copy(ROOT / name, name)
        arguments += "--target=installed", "--no-deps", "--no-build-isolation"
    module = {"pip": "pip", "torchrun": "torch.distributed.run"}[program]
    result = run_python("-m", module, *arguments)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", [name for name, blocks in PAGES.items() if blocks])
def test_the_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sized, names = candidates.sized, {}
    monkeypatch.setattr(candidates, "sized", lambda *a: replace(sized(*a), epochs=4))
    for language, code in PAGES[page]:
        assert language in ("python", "sh")
        if language == "python":
            exec(code, names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            run_command(*shlex.split(line, comments=True))


def test_the_manual_builds_with_every_public_name(tmp_path):
    result = run_python("-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path, cwd=ROOT)
    assert result.returncode == 0, result.stderr
    names = {*ew.__all__, *(f"{m}.{n}" for m in ("nn", "models") for n in getattr(ew, m).__all__)}
    shown = set(re.findall(r'id="edgewise\.([\w.]+)"', (tmp_path / "api.html").read_text("utf-8")))
    assert names - shown == {"nn", "models", "wl"} and "wl.classes" in shown
    assert "--smiles-column" in (tmp_path / "command-line.html").read_text("utf-8")


def test_the_layer_table_is_complete():
    table = (ROOT / "docs/layers.md").read_text("utf-8")
    assert set(MODELS) == {*ew.models.LAYERS, "diffpool"}
    assert [name for name in MODELS if f"`{name}`" not in table] == []
    missing = {name for name in ew.nn.__all__ if f"`{name}(" not in table}
    assert missing == {"Coarsened", "GraphState", "Linear"}
