"""report.html: one page with no script and nothing to fetch."""

from importlib.resources import files
from typing import Any

from edgewise.data.kinds import column_lines
from edgewise.tasks.metrics import shown
from edgewise.tasks.outcome import Outcome, task_name, verdict
from edgewise.tasks.report import inside, pictures

_MOST_PANELS = 12


def render_report(outcome: Outcome, metrics: dict[str, Any]) -> str:
    from jinja2 import Environment

    prepared = outcome.task.prepared
    part = "test" if "test" in prepared.split else "validation"
    template = Environment(autoescape=True).from_string(
        (files(__package__) / "page.html").read_text("utf-8")
    )
    with pictures.style():
        return template.render(
            data=outcome.data,
            prepared=prepared,
            metrics=metrics,
            title=task_name(prepared.per, outcome.kind),
            part=part,
            shown=shown,
            verdict=verdict(metrics),
            columns=list(column_lines(prepared.encoding.remarks)),
            curves=pictures.learning_curves(outcome.choice),
            panels=_panels(outcome, part),
            embedding=pictures.embedding(*inside.embeddings(outcome)),
            attention=inside.attention(outcome),
        )


def _panels(outcome: Outcome, part: str) -> list[tuple[str, str]]:
    """A title and a picture of predictions against the truth, for each target."""
    task: Any = outcome.task
    answers = outcome.answers[part]
    if task.prepared.per == "edge":
        return [
            ("ROC curve", pictures.roc(task.parts[part].truth.cpu().numpy(), answers.cpu().numpy()))
        ]
    truth = task.prepared.truth[task.prepared.split[part]]
    each = zip(task.prepared.targets, task.objective.per_target(answers), truth.T, strict=True)
    return [
        (target.name, pictures.against_truth(target, predicted[is_known], values[is_known]))
        for target, predicted, values in list(each)[:_MOST_PANELS]
        if (is_known := values == values).any()
    ]
