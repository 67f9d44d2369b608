"""How well a score tells two classes apart."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from eaastats.analysis.scored import AT_THRESHOLD, CALIBRATION, Scored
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
from eaastats.numerics.roc import placement_variance, placements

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
    if isinstance(threshold, Real | None):
        limit = 0.5 if threshold is None else float(threshold)
        limits, source = np.full(len(data), limit), f"{limit:g}"
    else:
        limits = numbers(data, threshold)
        source = f"each sample's value in {threshold}"
    rows = Estimates(study, CAPTIONS)
    needs = {outcome: case}
    names = list(study.values)
    placed = _Placements(case)
    for part in study.parts(needs):
        events = case[part.rows].sum()
        if problem := _problem(part, case):
            rows.add_blank(part, ("auc", *AT_THRESHOLD, *CALIBRATION), problem, events=events)
            continue
        for one, score in zip(part.each(), part.read(), strict=True):
            scored = Scored(one, score, case[part.rows] == 1, confidence_level)
            has_limits = threshold is not None or scored.is_probability
            auc = _mean_placement(placed.of(one), scored.case, part.clusters, confidence_level, null=0.5)
            found = {"auc": auc} | scored.calls(limits[part.rows] if has_limits else None) | scored.calibration()
            for measure, fields in found.items():
                rows.add(one, measure=measure, events=events, **fields)
            scored.add_details(rows)
    for place, baseline in enumerate(names[:-1]):
        paired = needs | {baseline: study.values[baseline]}
        for part in study.parts(paired, clocks=names[place + 1 :], variable=baseline):
            ill = case[part.rows] == 1
            for one in () if _problem(part, case) else part.each():
                differences = placed.of(one) - placed.of(replace(part, clocks=[baseline]))
                fields = _mean_placement(differences, ill, part.clusters, confidence_level)
                rows.add(one, baseline=baseline, measure="auc_difference", events=ill.sum(), **fields)
    clustered = "" if subject is None else f" Intervals allow for repeated samples of a {subject}."
    methods = (
        f"Cases were samples with {outcome} of {listed(as_list(positive))}. The area under the ROC curve (AUC), its "
        "test against 0.5 and paired differences use DeLong's variance. Sensitivity, specificity, precision and F1 are "
        f"at a threshold of {source}, with Wilson intervals. Calibration is a logistic regression on the logit of the "
        f"score.{clustered} {describe_families(study, 'measure, across scores')}"
    )
    return rows.result("classification", "Classification", methods, confidence_level)


class _Placements:
    """A score's placements serve each of its comparisons on the same rows. Only its latest are kept."""

    def __init__(self, case: Array) -> None:
        self._case = case
        self._known: dict[Column, tuple[Array, Array]] = {}

    def of(self, one: Part) -> Array:
        (name,) = one.clocks
        if name not in self._known or not np.array_equal(self._known[name][0], one.rows):
            self._known[name] = one.rows, placements(one.read()[0], self._case[one.rows] == 1)
        return self._known[name][1]


def _problem(part: Part, case: Array) -> str:
    cases = case[part.rows].sum()
    too_few = min(cases, len(part.rows) - cases) < 2
    return part.problem or ("not estimable: it needs two cases and two controls" if too_few else "")


def _mean_placement(
    values: Array, case: Array, clusters: Array | None, confidence_level: float, null: float = 0
) -> Fields:
    std_error = np.sqrt(placement_variance(values, case, clusters))
    fields = t_fields(values[case].mean() - null, std_error, np.inf, confidence_level)
    return fields | {key: np.clip(fields[key] + null, 2 * null - 1, 1) for key in ("estimate", "conf_low", "conf_high")}
