"""The scores that a run reports."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgewise.data.targets import Target

Scores = dict[str, Any]
_TITLES = {"accuracy": "accuracy", "roc_auc": "ROC AUC", "rmse": "RMSE", "mae": "MAE", "r2": "R²"}
_TITLES |= {"average_precision": "average precision", "macro_f1": "macro F1"}


def ranking_scores(is_positive: np.ndarray, scores: np.ndarray) -> Scores:
    """None where only one kind is present."""
    from sklearn.metrics import average_precision_score, roc_auc_score

    measures = {"roc_auc": roc_auc_score, "average_precision": average_precision_score}
    is_mixed = 0 < is_positive.sum() < len(is_positive)
    return {
        name: float(each(is_positive, scores)) if is_mixed else None
        for name, each in measures.items()
    }


def _scores(target: Target, predicted: np.ndarray, truth: np.ndarray) -> Scores:
    from sklearn import metrics

    if target.classes is None:
        rmse = float(metrics.root_mean_squared_error(truth, predicted))
        return {
            "loss": (rmse / target.scale) ** 2,
            "rmse": rmse,
            "mae": float(metrics.mean_absolute_error(truth, predicted)),
            "r2": float(metrics.r2_score(truth, predicted)) if np.ptp(truth) else None,
        }
    truth, choices = truth.astype(int), predicted.argmax(1)
    scores = {
        "loss": float(-np.log(predicted[np.arange(len(truth)), truth].clip(1e-30)).mean()),
        "accuracy": float((choices == truth).mean()),
        "macro_f1": float(
            metrics.f1_score(truth, choices, labels=np.union1d(truth, choices), average="macro")
        ),
    }
    return scores | (ranking_scores(truth == 1, predicted[:, 1]) if target.width == 2 else {})


def target_scores(
    targets: Sequence[Target], predicted: Sequence[np.ndarray], truth: np.ndarray
) -> Scores:
    """With several targets, the means of their scores, and each one's own under "targets"."""
    each = {
        target.name: _scores(target, answers[is_known], values[is_known])
        for target, answers, values in zip(targets, predicted, truth.T, strict=True)
        if (is_known := ~np.isnan(values)).any()
    }
    return (
        each[targets[0].name]
        if len(targets) == 1
        else summarised([*each.values()]) | {"targets": each}
    )


def summarised(many: Sequence[Scores], how: Any = np.mean) -> Scores:
    names = dict.fromkeys(name for scores in many for name in scores if name != "targets")
    known = {name: [s[name] for s in many if s.get(name) is not None] for name in names}
    return {name: float(how(values)) if values else None for name, values in known.items()}


def shown(scores: Scores, main_only: bool = True) -> dict[str, str]:
    """Titles and values, for people."""
    names = ["accuracy", "roc_auc", "rmse"] if main_only else [*_TITLES]
    return {
        _TITLES[name]: format(
            scores[name], {"accuracy": ".1%", "rmse": ".4g", "mae": ".4g"}.get(name, ".3f")
        )
        for name in names
        if scores.get(name) is not None
    }


def in_words(scores: Scores) -> str:
    return ", ".join(f"{title} {value}" for title, value in shown(scores).items())
