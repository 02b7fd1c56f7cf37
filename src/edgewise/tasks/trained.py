"""A trained model as it is stored: model.json and weights.safetensors."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import nn

from edgewise.data.features import Encoding
from edgewise.data.graph_data import Level
from edgewise.data.targets import Target
from edgewise.tasks import member
from edgewise.tasks.known_labels import KnownLabels
from edgewise.tasks.problems.pair_model import PairModel
from edgewise.tasks.recipes import Recipe
from edgewise.tasks.run_folder import CHECKPOINT
from edgewise.tasks.storage import FORMAT_VERSION
from edgewise.tasks.tensors import packed, under

_PLAIN = "task", "per", "directed", "is_chemical", "roles", "missing", "chosen", "without_labels"


@dataclass(frozen=True, eq=False)
class Trained:
    task: str
    per: Level
    directed: bool
    is_chemical: bool
    roles: dict[str, str]
    missing: list[str]
    chosen: list[int]  # the models whose answers are averaged
    without_labels: list[int]  # the same where `known` finds no nodes
    targets: list[Target]
    encoding: Encoding
    recipes: list[Recipe]
    models: list[nn.Module]
    known: KnownLabels | None

    def write(self, folder: Path) -> None:
        tensors = {
            f"{n}/{name}": t
            for n, model in enumerate(self.models)
            for name, t in model.state_dict().items()
        }
        tensors |= (
            {f"known/{name}": t for name, t in self.known._asdict().items()} if self.known else {}
        )
        weights = packed(tensors)
        description = {
            "format_version": FORMAT_VERSION,
            **{name: getattr(self, name) for name in _PLAIN},
            "targets": [*map(asdict, self.targets)],
            "recipes": [*map(asdict, self.recipes)],
            "weights_sha256": hashlib.sha256(weights).hexdigest(),
            "encoding": self.encoding.saved(),
        }
        (folder / "weights.safetensors").write_bytes(weights)
        _write_json(folder / "model.json", description)

    @staticmethod
    def read(folder: Path, own: member.OwnModel | None) -> "Trained":
        saved, weights = _description(folder), (folder / "weights.safetensors").read_bytes()
        if hashlib.sha256(weights).hexdigest() != saved.get("weights_sha256"):
            raise ValueError(
                f"weights.safetensors in {str(folder)!r} is damaged, or belongs to another run"
            )
        try:
            tensors = safetensors.torch.load(weights)
            recipes, models = (
                [Recipe(**r | {"extras": tuple(r["extras"])}) for r in saved["recipes"]],
                [],
            )
            for number, recipe in enumerate(recipes):
                with torch.random.fork_rng([]):
                    is_pairs = saved["per"] == "edge"
                    models.append(
                        PairModel(recipe, own, saved["task"])
                        if is_pairs
                        else member.build(recipe, saved["per"], own)
                    )
                models[-1].load_state_dict(under(number, tensors))
            known = under("known", tensors)
            return Trained(
                **{name: saved[name] for name in _PLAIN},
                targets=[Target(**target) for target in saved["targets"]],
                encoding=Encoding.loaded(**saved["encoding"]),
                recipes=recipes,
                models=models,
                known=KnownLabels(**known) if known else None,
            )
        except (KeyError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:300]
            raise ValueError(f"the model in {str(folder)!r} cannot be rebuilt ({cause})") from error


def _description(folder: Path) -> dict[str, Any]:
    if not (folder / "model.json").exists():
        if (folder / CHECKPOINT).exists():
            raise ValueError(f"the run in {str(folder)!r} is unfinished; go on with train --resume")
        if read_metrics(folder).get("format_version") == 1:
            raise ValueError(
                f"the run in {str(folder)!r} has format version 1, which kept no model; train again"
            )
        raise ValueError(f"{str(folder)!r} is not a run folder: it has no model.json")
    saved = _read_json(folder / "model.json")
    if saved.get("format_version") != FORMAT_VERSION:
        raise ValueError(
            f"the model in {str(folder)!r} has format version {saved.get('format_version')!r}, and "
            f"this edgewise reads version {FORMAT_VERSION}; a newer one may open it"
        )
    return saved


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise ValueError(f"{str(path)!r} is damaged: {error}") from error


def _write_json(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n", "utf-8")


def read_metrics(folder: Path) -> dict[str, Any]:
    return _read_json(folder / "metrics.json") if (folder / "metrics.json").exists() else {}


def write_metrics(folder: Path, metrics: dict[str, Any]) -> None:
    _write_json(folder / "metrics.json", metrics)
