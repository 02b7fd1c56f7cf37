"""The report's charts. Each is an SVG image in a data address, where nothing in it can run."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from edgewise.data.targets import Target
from edgewise.tasks.candidates import NO_EDGES
from edgewise.tasks.search import Choice

_MOST_CLASSES, _MOST_POINTS = 20, 2000
_COLOURS = [matplotlib.color_sequences["tab20"][n] for n in [*range(0, 20, 2), *range(1, 20, 2)]]
_LEGEND: Any = {"loc": "outside right upper", "frameon": False}


@contextmanager
def style() -> Iterator[None]:
    """Text stays text, so the browser finds the fonts, and no $ starts a formula."""
    settings: Any = {"svg.fonttype": "none", "text.parse_math": False, "text.usetex": False}
    settings |= {"svg.hashsalt": "edgewise", "font.size": 9, "figure.constrained_layout.use": True}
    settings |= {"axes.spines.top": False, "axes.spines.right": False}
    with matplotlib.rc_context(settings), warnings.catch_warnings(action="ignore"):
        yield


def _address(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _label(text: str) -> str:
    """XML cannot hold control characters."""
    text = "".join(c if c.isprintable() else " " for c in text)
    return text if len(text) <= 24 else text[:23] + "…"


def learning_curves(choice: Choice) -> str:
    figure, lines = Figure(figsize=(9, 3.3)), []
    training, validation = figure.subplots(1, 2, sharex=True)
    for number, trial in enumerate(choice.trials):
        epochs, losses, _, errors = np.array(trial.history).T
        is_baseline = trial.recipe.name == NO_EDGES
        look = {"color": "black" if is_baseline else _COLOURS[number % len(_COLOURS)]}
        look |= {"ls": "--" if is_baseline else "-", "lw": 1.8 if trial in choice.chosen else 0.9}
        lines += training.plot(epochs, losses, **look)
        validation.plot(epochs, errors, **look)
        if best := trial.best():
            validation.plot(best.epoch, best.error, "o", ms=4, color=look["color"])
    training.set(xlabel="epoch", ylabel="training loss")
    validation.set(xlabel="epoch", ylabel="validation error")
    for axes in training, validation:  # the first epochs would squeeze all the rest flat
        later = np.concatenate(
            [y[len(y) // 10 :] for y in (np.asarray(each.get_ydata()) for each in axes.lines)]
        )
        if np.ptp(later := later[np.isfinite(later)] if np.isfinite(later).any() else np.zeros(1)):
            axes.set_ylim(later.min() - 0.05 * np.ptp(later), later.max() + 0.2 * np.ptp(later))
    figure.legend(lines, [trial.recipe.name for trial in choice.trials], **_LEGEND)
    return _address(figure)


def against_truth(target: Target, predicted: np.ndarray, truth: np.ndarray) -> str:
    if target.classes is not None:
        return _confusion(target.classes, predicted.argmax(1), truth.astype(int))
    figure = Figure(figsize=(4, 3.8))
    axes, step = figure.subplots(), 1 + len(truth) // _MOST_POINTS
    axes.axline((truth[0], truth[0]), slope=1, color="grey", lw=0.8)
    axes.scatter(truth[::step], predicted[::step], 10, alpha=0.6, linewidths=0)
    axes.set(xlabel="true", ylabel="predicted")
    axes.locator_params(nbins=5)
    return _address(figure)


def _confusion(classes: list[str], choices: np.ndarray, truth: np.ndarray) -> str:
    names, places = _commonest(classes, truth)
    counts = np.zeros((len(names),) * 2, int)
    np.add.at(counts, (places[truth], places[choices]), 1)
    shares, side = (
        counts / counts.sum(1, keepdims=True).clip(1),
        1.3 + 0.3 * len(names) + 0.05 * max(map(len, names)),
    )
    figure = Figure(figsize=(side, side))
    axes = figure.subplots()
    ticks = np.arange(len(names))
    axes.pcolormesh(ticks, ticks, shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in zip(*counts.nonzero(), strict=True):
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(
            column, row, str(counts[row, column]), ha="center", va="center", color=colour, size=8
        )
    slant: Any = {"rotation": 45, "ha": "right"} if max(map(len, names)) > 3 else {}
    axes.set_xticks(ticks, names, **slant)
    axes.set_yticks(ticks, names)
    axes.set(xlabel="predicted", ylabel="true", aspect="equal", ylim=(len(names) - 0.5, -0.5))
    return _address(figure)


def _commonest(classes: list[str], truth: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The names to show, and each class's place among them. The rarest share the last."""
    if len(classes) <= _MOST_CLASSES:
        return [*map(_label, classes)], np.arange(len(classes))
    kept = np.sort(np.argsort(-np.bincount(truth, minlength=len(classes)))[: _MOST_CLASSES - 1])
    places = np.full(len(classes), len(kept))
    places[kept] = np.arange(len(kept))
    return [*(_label(classes[n]) for n in kept), "(others)"], places


def roc(truth: np.ndarray, scores: np.ndarray) -> str:
    from sklearn.metrics import roc_curve

    figure = Figure(figsize=(4, 3.8))
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="grey", lw=0.8)
    axes.plot(*roc_curve(truth, scores)[:2])
    axes.set(
        xlabel="share of unlinked pairs above a threshold",
        ylabel="share of held-out links above it",
    )
    return _address(figure)


def embedding(vectors: np.ndarray, target: Target | None, values: np.ndarray) -> str | None:
    """None where there is nothing to draw."""
    from sklearn.decomposition import PCA

    if (
        min(vectors.shape) < 2
        or not np.isfinite(vectors).all()
        or not np.ptp(vectors, axis=0).any()
    ):
        return None
    points = PCA(2, random_state=0).fit_transform(vectors)
    figure = Figure(figsize=(6.5, 4.2))
    axes = figure.subplots()
    axes.set(xticks=[], yticks=[], xlabel="first component", ylabel="second component")
    if target is None or target.classes is None:
        dots = axes.scatter(points[:, 0], points[:, 1], 12, values, linewidths=0)
        figure.colorbar(dots, label=_label(target.name) if target else "log₁₀(1 + degree)")
        return _address(figure)
    names, places = _commonest(target.classes, values.astype(int))
    clouds = (points[places[values.astype(int)] == n].T for n in range(len(names)))
    groups = [
        axes.scatter(across, up, 12, color=colour, alpha=0.8, linewidths=0)
        for (across, up), colour in zip(clouds, _COLOURS, strict=False)
    ]
    figure.legend(groups, [f" {name}" for name in names], title=_label(target.name), **_LEGEND)
    return _address(figure)
