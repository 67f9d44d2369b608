"""The area under the ROC curve with DeLong's variance, which no kept Python library has. It is tested against pROC."""

import numpy as np

from eaastats.numerics import Array


def placements(score: Array, case: Array) -> Array:
    """For each sample, the share of the other class ranked correctly against it. Each class averages the AUC."""
    place = np.unique(score, return_inverse=True)[1]
    cases, controls = (np.bincount(place, own) for own in (case, ~case))
    below_case, below_control = ((counts.cumsum() - counts / 2) / counts.sum() for counts in (controls, cases))
    return np.where(case, below_case[place], 1 - below_control[place])


def auc(score: Array, case: Array) -> float:
    return float(placements(score, case)[case].mean())


def placement_variance(values: Array, case: Array, clusters: Array | None) -> float:
    """Of the AUC, or of a difference of AUCs, from its placements. With clusters it is Obuchowski's."""
    sizes = np.where(case, case.sum(), (~case).sum())
    influence = (values - values[case].mean()) / np.sqrt(sizes * np.maximum(sizes - 1, 1e-300))
    return float(np.square(influence if clusters is None else np.bincount(clusters, influence)).sum())


def roc_curve(score: Array, case: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Falling thresholds, and the shares of controls and of cases at or above each."""
    thresholds, place = np.unique(-score, return_inverse=True)
    false, true = (np.bincount(place, weights * own).cumsum() / (weights @ own) for own in (~case, case))
    return -thresholds, false, true


def youden_threshold(score: Array, case: Array, weights: Array) -> float:
    """Midway between the scores at which sensitivity plus specificity peaks."""
    thresholds, false, true = roc_curve(score, case, weights)
    best = (true - false).argmax()
    return float(thresholds[best : best + 2].mean())
