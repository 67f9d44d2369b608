"""How well a score tells two classes apart."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from eaastats.core.columns import numbers, resolve
from eaastats.core.errors import listed
from eaastats.core.estimates import Estimates
from eaastats.core.fields import Fields, t_fields
from eaastats.core.levels import binary, positive_class
from eaastats.core.methods import describe_families
from eaastats.core.options import Column, Columns, as_list, check_resampling
from eaastats.core.part import Part
from eaastats.core.result import Result
from eaastats.core.study import Study
from eaastats.numerics import Array
from eaastats.numerics.logistic import fit_logistic
from eaastats.numerics.roc import placement_variance, placements, roc_curve

AT_THRESHOLD = ("sensitivity", "specificity", "precision", "f1")
CALIBRATION = ("brier", "calibration_intercept", "calibration_slope")
CAPTIONS = {"calibration": "Predicted and observed shares of cases, by tenths of the score", "roc": "ROC curves"}


def classification(
    data: pd.DataFrame,
    scores: Columns,
    *,
    outcome: Column,
    positive: Any = None,
    threshold: float | Column = None,
    by: Column = None,
    subject: Column = None,
    confidence_level: float = 0.95,
) -> Result:
    """Measure each score's AUC, its calls at a threshold and its calibration. Higher scores must mean cases.

    With several scores, ``auc_difference`` tests each against every earlier one on the samples they share.

    Parameters
    ----------
    positive : optional
        The outcome's class that counts as a case. Default: 1, True, or the one not named like a control.
    threshold : float or column, optional
        A sample at or above it is called a case. It must come from training data, so it is never chosen here. Default:
        the ``threshold`` column that `cross_validate` adds, or else one half for probabilities.

    Examples
    --------
    >>> data = pd.DataFrame({"ill": [0, 0, 1, 1], "score": [0.1, 0.4, 0.35, 0.8]})
    >>> classification(data, "score", outcome="ill").table.estimate[0].item()
    0.75
    """
    check_resampling(confidence_level)
    study = Study(data, scores, age=None, by=by, subject=subject, kinds="score")
    column = data[resolve(data, outcome)]
    positive = positive_class(column, positive)
    case = binary(column, positive, "positive")
    threshold = "threshold" if threshold is None and "threshold" in data else threshold
    limits = (
        np.full(len(data), 0.5 if threshold is None else threshold)
        if isinstance(threshold, Real | None)
        else numbers(data, threshold)
    )
    rows, needs, names = Estimates(study, CAPTIONS), {outcome: case}, list(study.values)
    for part in study.parts(needs):
        keys = {"events": case[part.rows].sum()}
        if problem := _problem(part, case):
            rows.add_blank(part, ("auc", *AT_THRESHOLD, *CALIBRATION), problem, **keys)
            continue
        for one, score in zip(part.each(), part.read(), strict=True):
            found = _Scored(one, score, case[part.rows] == 1, confidence_level)
            for measure, fields in found.measures(
                limits[part.rows] if threshold is not None or found.is_probability else None
            ).items():
                rows.add(one, measure=measure, **keys, **fields)
            found.add_details(rows)
    for place, baseline in enumerate(names[:-1]):
        for part in study.parts(
            needs | {baseline: study.values[baseline]}, clocks=names[place + 1 :], variable=baseline
        ):
            if not _problem(part, case):
                ill = case[part.rows] == 1
                theirs = placements(replace(part, clocks=[baseline]).read()[0], ill)
                for one, score in zip(part.each(), part.read(), strict=True):
                    fields = _mean_placement(placements(score, ill) - theirs, ill, part.clusters, confidence_level)
                    rows.add(one, baseline=baseline, measure="auc_difference", events=ill.sum(), **fields)
    source = (
        "0.5"
        if threshold is None
        else f"{threshold:g}"
        if isinstance(threshold, Real)
        else f"each sample's value in {threshold}"
    )
    clustered = f" Intervals allow for repeated samples of a {subject}." * (subject is not None)
    methods = (
        f"Cases were samples with {outcome} of {listed(as_list(positive))}. The area under the ROC curve (AUC), "
        "its test "
        "against 0.5 and paired differences use DeLong's variance. Sensitivity, specificity, precision and F1 are at a "
        f"threshold of {source}, with Wilson intervals. Calibration is a logistic regression on the logit of the "
        f"score.{clustered} {describe_families(study, 'measure, across scores')}"
    )
    return rows.result("classification", "Classification", methods, confidence_level)


def _problem(part: Part, case: Array) -> str:
    cases = case[part.rows].sum()
    return part.problem or "not estimable: it needs two cases and two controls" * bool(
        min(cases, len(part.rows) - cases) < 2
    )


def _mean_placement(
    values: Array, case: Array, clusters: Array | None, confidence_level: float, null: float = 0
) -> Fields:
    fields = t_fields(
        values[case].mean() - null, np.sqrt(placement_variance(values, case, clusters)), np.inf, confidence_level
    )
    return fields | {key: np.clip(fields[key] + null, 2 * null - 1, 1) for key in ("estimate", "conf_low", "conf_high")}


class _Scored:
    def __init__(self, part: Part, score: Array, case: Array, confidence_level: float) -> None:
        self.part, self.score, self.case, self.confidence_level = part, score, case, confidence_level
        self.is_probability = bool(score.min() >= 0 and score.max() <= 1)

    def measures(self, limits: Array | None) -> dict[str, Fields]:
        case = self.case
        found = {
            "auc": _mean_placement(placements(self.score, case), case, self.part.clusters, self.confidence_level, 0.5)
        }
        if limits is None or np.isnan(limits).any():
            found |= {name: {"note": "no calls: give a threshold chosen on training data"} for name in AT_THRESHOLD}
        else:
            called = self.score >= limits
            shares = [self._share(called, case), self._share(~called, ~case), self._share(case, called)]
            # F1 rises with the share of true positives among all but the true negatives.
            overlap = self._share(case & called, case | called)
            found |= dict(
                zip(
                    AT_THRESHOLD,
                    [*shares, {key: 2 * share / (1 + share) for key, share in overlap.items()}],
                    strict=True,
                )
            )
        return found | dict(zip(CALIBRATION, self._calibration(), strict=True))

    def _share(self, hit: Array, among: Array) -> Fields:
        if not among.any():
            return {"note": "not estimable: no sample was called a case"}
        share, n = hit[among].mean(), float(among.sum())
        if self.part.clusters is not None and 0 < share < 1:
            spread = np.square(np.bincount(self.part.clusters[among], hit[among] - share)).sum()
            n = min(n, share * (1 - share) * n**2 / max(spread, 1e-300))
        z = special.ndtri((1 + self.confidence_level) / 2)
        centre, reach = (
            (share * n + z * z / 2) / (n + z * z),
            z * np.sqrt(n * share * (1 - share) + z * z / 4) / (n + z * z),
        )
        return {"estimate": share, "conf_low": max(centre - reach, 0), "conf_high": min(centre + reach, 1)}

    def _calibration(self) -> list[Fields]:
        if not self.is_probability:
            return [{"note": "no calibration: the score is not a probability"}] * len(CALIBRATION)
        logit, brier = (
            special.logit(self.score.clip(1e-9, 1 - 1e-9)),
            {"estimate": np.mean((self.score - self.case) ** 2)},
        )
        fit = fit_logistic(np.column_stack([np.ones(len(logit)), logit]), self.case.astype(float))
        if not fit.settled.all():
            return [brier, *[{"note": "not estimable: the score separates the classes completely"}] * 2]
        lines = [
            t_fields(*pair, np.inf, self.confidence_level)
            for pair in zip(fit.beta, np.sqrt(np.diag(fit.covariance(self.part.clusters))), strict=True)
        ]
        return [
            brier,
            *({key: line[key] for key in ("estimate", "std_error", "conf_low", "conf_high")} for line in lines),
        ]

    def add_details(self, rows: Estimates) -> None:
        thresholds, false, true = roc_curve(self.score, self.case, np.ones(len(self.score)))
        rows.add(self.part, "roc", threshold=thresholds, false_positive_rate=false, sensitivity=true)
        if self.is_probability:
            tenth = np.unique(
                np.quantile(self.score, np.arange(1, 10) / 10).searchsorted(self.score), return_inverse=True
            )[1]
            n = np.bincount(tenth)
            rows.add(
                self.part,
                "calibration",
                n=n,
                predicted=np.bincount(tenth, self.score) / n,
                observed=np.bincount(tenth, self.case) / n,
            )
