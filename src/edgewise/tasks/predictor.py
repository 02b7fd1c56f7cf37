"""A trained model, with all that it needs to answer for new data."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from edgewise.data import Data, read
from edgewise.data.inputs import Inputs
from edgewise.data.links import receiving_side
from edgewise.data.readers.reading import table_options
from edgewise.data.readers.tables import read_pairs
from edgewise.data.table import quoted
from edgewise.tasks import workers
from edgewise.tasks.devices import choose_device
from edgewise.tasks.feed import Feed, in_stretches
from edgewise.tasks.member import OwnModel, obstacle_to_sampling
from edgewise.tasks.objective import Objective
from edgewise.tasks.predictions import Predictions, target_columns
from edgewise.tasks.problems.labelled import label_inputs
from edgewise.tasks.problems.neighbours import Neighbours
from edgewise.tasks.problems.pair_model import Factors
from edgewise.tasks.problems.top_links import top_links
from edgewise.tasks.run_folder import RunFolder
from edgewise.tasks.runners import runner_for
from edgewise.tasks.scale import Scale
from edgewise.tasks.trained import Trained, read_metrics, write_metrics

if TYPE_CHECKING:
    from edgewise.tasks.outcome import Outcome

_TEXT_OPTIONS = "header", "decimal", "encoding"


@dataclass(repr=False, eq=False)
class Predictor:
    """What `ew.fit` and `ew.load` give. `metrics` is the content of metrics.json."""

    trained: Trained
    metrics: dict[str, Any]
    device: torch.device
    _outcome: Outcome | None = None
    _report: str | None = None

    def __repr__(self) -> str:
        names = " and ".join(self.trained.recipes[n].name for n in self.trained.chosen)
        return f"<Predictor for {self.trained.task}: {names}>"

    @property
    def split(self) -> dict[str, np.ndarray]:
        """The rows that trained, validated and tested. A loaded predictor has split.csv instead."""
        return self._fitted("split").task.prepared.split

    def _fitted(self, what: str) -> Outcome:
        if self._outcome is None:
            raise ValueError(f"a predictor from ew.load does not have the {what} of its training")
        return self._outcome

    def read(self, *dataset: Any, **options: Any) -> Data:
        """`ew.read`, with the direction and the columns of the training data as defaults."""
        return read(
            *dataset,
            **{"directed": self.trained.directed, "earlier": self.trained.roles, **options},
        )

    @torch.no_grad()
    @workers.alone()
    def predict(
        self,
        data: Data | None = None,
        *,
        pairs: Any = None,
        top: int | None = None,
        sample: bool | None = None,
        **options: Any,
    ) -> Predictions:
        """A row for each node, graph or molecule, in input order.

        Args:
            data: from `ew.read`; or give that function's options. By default, the training data.
            pairs: for links, a table of pairs of ids to score.
            top: for links, how many new ones to list for each node; 10 by default.
            sample: compute layer by layer in bounded memory, or on the whole graph at once. The
                results are the same, and by default it goes by what fits.
        """
        trained = self.trained
        if data is None:
            data = self.read(**options) if options else self._fitted("data").data
        elif not isinstance(data, Data) or set(options) - set(_TEXT_OPTIONS):
            raise TypeError("predict takes what ew.read gives, or else ew.read's options by name")
        if trained.task != "links" and (pairs is not None or top is not None):
            raise ValueError(
                f"--pairs and --top are for links, and this model is for {trained.task}"
            )
        feed = self._feed(data, sample)
        if trained.task == "links":
            return self._links(
                feed, pairs, top, {k: options[k] for k in _TEXT_OPTIONS if k in options}
            )
        if trained.task == "embeddings":
            (model,) = self._models(trained.chosen)
            vectors = in_stretches(model.vectors, *self._outputs(trained.chosen, feed)).numpy()
            return Predictions.of(
                data.ids("node"), ((f"embedding_{n}", v) for n, v in enumerate(vectors.T))
            )
        return self._labels(feed)

    def _models(self, numbers: list[int]) -> list[Any]:
        return [self.trained.models[number].to(self.device).eval() for number in numbers]

    def _feed(self, data: Data, sample: bool | None) -> Feed:
        trained = self.trained
        if data.directed != trained.directed:
            was = "directed" if trained.directed else "undirected"
            raise ValueError(f"the model was trained on {was} edges, and these are not")
        if trained.is_chemical != (data.smiles is not None):
            raise ValueError(
                f"the model was {'' if trained.is_chemical else 'not '}trained on molecules"
            )
        if not data.nodes.rows and data.graphs is None:
            raise ValueError(f"{data.name!r} has no nodes")
        if trained.per == "edge" and data.graphs is not None:
            raise ValueError(f"a model for {trained.task} takes one graph, and this input has many")
        if trained.per == "graph" and data.graphs is None and "graph_id" in trained.roles:
            unused = [
                n
                for per, t in data.tables.items()
                for n in t
                if (per, n) not in trained.encoding.encoders
            ]
            if unused:  # one of them may part this input into graphs
                raise ValueError(
                    f"this input lacks the column {trained.roles['graph_id']!r}; add it, or name "
                    f"one of {quoted(unused)} with --graph-id"
                )
        if self._outcome is not None and data is self._outcome.task.feed.data and sample is None:
            return self._outcome.task.feed
        data = data.without(trained.missing) if trained.missing else data
        inputs = Inputs(data.as_graphs() if trained.per == "graph" else data, trained.encoding)
        obstacles = (obstacle_to_sampling(r.family, r.model.get("layer")) for r in trained.recipes)
        return Scale(sample).feed(
            inputs, trained.per, self.device, next(filter(None, obstacles), None)
        )[0]

    def _outputs(
        self, numbers: list[int], feed: Feed, labels: Tensor | None = None
    ) -> list[Tensor]:
        """Each model's, for all rows. On the training data, they may be known already."""
        trained, outcome = self.trained, self._outcome
        if outcome is not None and feed is outcome.task.feed and numbers == trained.chosen:
            self._models(numbers)  # which sets them to evaluate
            return [trial.problem.runner.everything() for trial in outcome.choice.chosen]
        encoders = (m.encoder if trained.per == "edge" else m for m in self._models(numbers))
        return [
            runner_for(trained.per, trained.recipes[number], encoder, feed, labels).everything()
            for number, encoder in zip(numbers, encoders, strict=True)
        ]

    def _labels(self, feed: Feed) -> Predictions:
        trained, data, objective = self.trained, feed.data, Objective(self.trained.targets)
        labels, numbers = None, trained.chosen
        notes = trained.encoding.novelties(data)
        if trained.known is not None:
            if found := trained.known.found_in(feed.inputs):
                labels = label_inputs(objective, found[1], found[0], feed)
            else:
                numbers = trained.without_labels
                notes.append(
                    "This input lacks most of the training graph, "
                    "so the training labels cannot help "
                    "and a model that needs none is used. To predict new nodes of that graph, give "
                    "them together with the old nodes and edges."
                )
        answers = in_stretches(
            lambda *outputs: torch.stack([*map(objective.answers, outputs)]).mean(0),
            *self._outputs(numbers, feed, labels),
        )
        is_readable = data.is_readable if trained.per == "graph" else None
        columns = target_columns(trained.targets, objective.per_target(answers), is_readable)
        predictions = Predictions.of(data.ids(trained.per), columns)
        predictions.notes = notes
        return predictions

    def _links(
        self, feed: Feed, pairs: Any, top: int | None, options: dict[str, Any]
    ) -> Predictions:
        if top is not None and (top < 1 or pairs is not None):
            raise ValueError("--top takes a number from 1, and does not go with --pairs")
        data, chosen = feed.data, self.trained.chosen
        outputs = zip(self._models(chosen), self._outputs(chosen, feed), strict=True)
        factors = Factors.mean([model(z, data.directed) for model, z in outputs])
        neighbours = Neighbours(data)
        if pairs is None:
            places, scores = top_links(factors, neighbours, top or 10, receiving_side(data))
            ids = data.ends(places)
            logits: Tensor = torch.from_numpy(scores)
        else:
            places, ids = read_pairs(
                data, pairs, table_options(earlier=self.trained.roles, **options)
            )
            logits = factors.logits(places, neighbours.of_pairs(places)).cpu()
        return Predictions.of(ids, [("prediction", logits.double().sigmoid().numpy())])

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        """A run folder. After `ew.load`, it holds the model and the metrics only."""
        self.publish(RunFolder(folder, overwrite))

    def report(self) -> str:
        """The content of report.html."""
        from edgewise.tasks.report import render_report

        self._report = self._report or render_report(self._fitted("report"), self.metrics)
        return self._report

    def publish(self, run: RunFolder) -> None:
        with run.publishing() as folder:
            self.trained.write(folder)
            write_metrics(folder, self.metrics)
            if self._outcome is not None:
                self.predict().save(folder / "predictions.csv")
                self._outcome.split_table().save(folder / "split.csv")
                (folder / "report.html").write_text(self.report(), "utf-8")


def load(
    folder: str | Path, *, model: OwnModel | None = None, device: str | None = None
) -> Predictor:
    """The predictor in a run folder. Only JSON and safetensors are read, so no code is run.

    Args:
        model: if the run trained a module of your own, a module like it. It gets the weights.
    """
    path = Path(folder).expanduser()
    return Predictor(Trained.read(path, model), read_metrics(path), choose_device(device))
