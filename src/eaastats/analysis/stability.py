"""Whether a clock's relation to age is the same in every reference set."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from eaastats.analysis.eaa import not_in_years
from eaastats.analysis.fit import CONFOUNDED, EXACT_FIT, HIDDEN_VARIANCE, LEAST_VISIBLE_SHARE, RobustFit, left_out_note
from eaastats.core.design import Design
from eaastats.core.errors import InputError
from eaastats.core.estimates import NO_RESIDUAL_DF, Estimates
from eaastats.core.fields import Fields, withheld
from eaastats.core.kinds import Kinds
from eaastats.core.levels import Levels, Selection, selected_rows
from eaastats.core.methods import describe_adjustment, describe_families, describe_weights
from eaastats.core.options import Column, Columns, Seed, as_list, as_seed, check_choice, check_resampling, refuse_unused
from eaastats.core.part import Part
from eaastats.core.progress import progress
from eaastats.core.result import Result
from eaastats.core.study import Study
from eaastats.core.table import JOINT
from eaastats.numerics import Array
from eaastats.numerics.error_measures import Median
from eaastats.numerics.linear import LinearModel, nested_f
from eaastats.numerics.sandwich import Hypothesis
from eaastats.numerics.wild import WildBootstrap

MEASURES = ("overall", "intercept", "slope")
SMALLEST_COHORT = 5
CAPTIONS = {
    "lines": "Each reference's line of the clock on age",
    "fitted": "Each reference's expected value at the quartiles of age",
    "transfer": "Error on each cohort after correction by each reference's line, beside the raw error",
}


def reference_stability(
    data: pd.DataFrame,
    clocks: Columns,
    *,
    cohort: Column,
    reference: Selection | None = None,
    method: str = "adjusted",
    age: Column = "age",
    by: Column = None,
    covariates: Columns = (),
    categorical: Columns = (),
    subject: Column = None,
    cluster: Column = None,
    weights: Column = None,
    age_adjustment: str | None = "spline",
    kinds: Kinds = None,
    n_resamples: int = 9999,
    rng: Seed = 0,
) -> Result:
    """Test whether cohorts would give different residuals if each served as the reference.

    ``overall`` tests the cohorts' intercepts and slopes together and is the one to report; ``intercept`` and ``slope``
    say which differs. ``.details`` has each cohort's line, its fitted values at common ages, and the transfer matrix.
    Ages recorded with error inflate the false-positive rate where cohorts differ in age.

    Parameters
    ----------
    reference : mask or dict, optional
        The rows to use, such as ``{"tissue": "healthy"}``.
    method : {"adjusted", "anova"}
        ``"anova"`` is the breast paper's Type II ANOVA of ``Age ~ Predicted * Dataset``. It rejects for a perfectly
        stable clock whenever cohorts differ in age.

    Examples
    --------
    >>> import eaastats as ea
    >>> data = ea.datasets.example()
    >>> result = reference_stability(data, "ClockB", cohort="cohort", reference={"tissue": "healthy"}, n_resamples=99)
    >>> result.table.set_index("measure").p_value["overall"].item()
    0.01
    """
    check_choice("method", method, ["adjusted", "anova"])
    check_resampling(n_resamples=n_resamples)
    adjustments = {"covariates": as_list(covariates), "subject": subject, "cluster": cluster, "weights": weights}
    if method == "anova":
        refuse_unused(method, adjustments)
    study = Study(
        data,
        clocks,
        age=age,
        by=by,
        cohort=cohort,
        categorical=categorical,
        age_adjustment=age_adjustment,
        kinds=kinds,
        **adjustments,
    )
    if study.cohort is None:
        raise InputError("Stability compares cohorts; name their column with cohort=.")
    within = None if reference is None else selected_rows(data, reference, "reference")
    rows, seed, keys = Estimates(study, CAPTIONS), as_seed(rng), {"variable": cohort, "level": JOINT}
    for part in study.parts(within=within, drop_alone=None if method == "anova" else []):
        if part.problem or len(study.cohort[part.rows].names) < 2:
            rows.add_blank(part, MEASURES, part.problem or "not estimable: there is only one cohort", **keys)
            continue
        part, y = part.in_fixed_order()
        cohorts = study.cohort[part.rows]
        tests = _anova(part, y, cohorts) if method == "anova" else _adjusted(part, y, cohorts, n_resamples, seed)
        for measure, fields in zip(MEASURES, tests, strict=True):
            rows.add(part, measure=measure, **keys, **fields)
        _add_details(rows, part, y, cohorts)
    errors = "HC2" if study.cluster is None else f"CR2 by {study.cluster_name}"
    methods = (
        f"Chronological age was regressed on predicted age, {cohort} and their interaction, and the terms were tested "
        "by a Type II ANOVA with classical F tests."
        if method == "anova"
        else f"Each clock was regressed on {cohort} and its interaction with linear age, "
        f"{describe_adjustment(study, cohort=None)}. Intercepts and slopes were tested together (overall); intercepts "
        f"alone in the additive model; and slopes alone. {describe_weights(study)}Tests were robust ({errors}), with "
        f"p-values from {n_resamples:,} wild bootstrap resamples under the null hypothesis. They assume exact ages."
    )
    methods += " " + describe_families(study, "measure, across clocks")
    return rows.result("reference_stability", "Stability across reference sets", methods)


def _adjusted(part: Part, y: Array, cohorts: Levels, n_resamples: int, seed: int) -> list[Fields]:
    y = y - part.age * part.is_kind("age")[:, None]
    design = part.adjustment(cohort=False)
    intercepts = design.add(cohorts)
    large = part.independent_sizes(cohorts) >= SMALLEST_COHORT
    sloped = large & [_carries_a_slope(part.age[members]) for members in cohorts.indicators().T]

    def test(fit: RobustFit, *terms: Array) -> Fields:
        differences = [design.contrasts(columns[1:], columns[0]) for columns in terms if len(columns) > 1]
        if not differences:
            return {"note": f"no test: it needs two cohorts of {SMALLEST_COHORT} or more, with a range of ages"}
        return _wild(fit, np.vstack(differences), y, n_resamples, seed)

    intercept = {"note": left_out_note(cohorts, large)} | test(RobustFit(part, design, 0.95), intercepts[large])
    # A cohort too narrow for a slope of its own shares the first one, and is still tested for its intercept.
    shared = np.where(large & ~sloped, sloped.argmax(), np.arange(len(large)))
    slopes = design.add_slopes(Levels(shared[cohorts.codes], cohorts.names), part.age)
    fit = RobustFit(part, design, 0.95)
    overall = {"note": left_out_note(cohorts, large)} | test(fit, intercepts[large], slopes[sloped])
    return [overall, intercept, {"note": left_out_note(cohorts, sloped)} | test(fit, slopes[sloped])]


def _carries_a_slope(age: Array) -> bool:
    """Not when all ages, or all but one, are the same."""
    counts = np.unique(age, return_counts=True)[1]
    return bool(len(age) - counts.max() > 1)


def _wild(fit: RobustFit, contrasts: Array, y: Array, n_resamples: int, seed: int) -> Fields:
    contrasts, clusters = fit.model.testable(contrasts), fit.part.clusters
    if not fit.model.df or not len(contrasts):
        return {"note": CONFOUNDED if fit.model.df else NO_RESIDUAL_DF}
    if clusters is not None and clusters.max() < len(contrasts):
        return {"note": "no test: too few clusters for so many cohorts"}
    hypothesis = Hypothesis(fit.sandwich, contrasts)
    if hypothesis.visible_share < LEAST_VISIBLE_SHARE:
        return {"note": HIDDEN_VARIANCE}
    bootstrap = WildBootstrap(hypothesis, fit.model.restricted(contrasts), y)
    statistic, p_value = bootstrap.p_values(n_resamples, seed, partial(progress, label="Wild bootstrap"))
    fields = {"statistic": statistic / len(contrasts), "df": len(contrasts), "p_value": p_value}
    return withheld(fields, fit.outcome(y).exact, EXACT_FIT)


def _anova(part: Part, y: Array, cohorts: Levels) -> list[Fields]:
    """The clock is the predictor here, so each has its own design."""
    tests = pd.DataFrame([fields for predicted in y for fields in _reverse_tests(part.age, predicted, cohorts)])
    return [{key: column.to_numpy() for key, column in tests[start::3].items()} for start in range(3)]


def _reverse_tests(age: Array, predicted: Array, cohorts: Levels) -> Iterator[Fields]:
    design, models = Design(len(age)), []
    for term in (predicted, cohorts, cohorts.indicators() * (predicted - predicted.mean())[:, None]):
        design.add(term)
        models.append(LinearModel(design.matrix()))
    common, additive, full = models
    for smaller, larger in ((common, full), (common, additive), (additive, full)):
        if not full.df or smaller.rank == larger.rank:
            yield {"note": CONFOUNDED if full.df else NO_RESIDUAL_DF}
        elif full.rss(age) <= 1e-22 * (age @ age):
            yield {"note": EXACT_FIT}
        else:
            statistic, df, p_value = nested_f(age, smaller, larger, full)
            yield {"statistic": statistic, "df": df, "df2": full.df, "p_value": p_value}


def _add_details(rows: Estimates, part: Part, y: Array, cohorts: Levels) -> None:
    members = [np.flatnonzero(cohorts.codes == code) for code in range(len(cohorts.names))]
    weights, lines = part.weights_or_ones, np.full((len(members), len(y), 2), np.nan)
    quartiles = np.unique(np.quantile(part.study.age[part.eligible], [0.25, 0.5, 0.75]))
    for name, inside, line in zip(cohorts.names, members, lines, strict=True):
        age = part.age[inside]
        if np.ptp(age) > 0:
            line[:] = LinearModel(np.column_stack([np.ones(len(age)), age]), weights[inside]).coefficients(y[:, inside])
        span = {"n": len(age), "age_min": age.min(), "age_max": age.max()}
        rows.add(part, "lines", reference=name, **span, intercept=line[:, 0], slope=line[:, 1])
        for at in quartiles:
            beyond = not age.min() <= at <= age.max()
            rows.add(part, "fitted", reference=name, age=at, fitted=line @ [1, at], extrapolated=beyond)
    for name, reason, values, own in zip(part.clocks, not_in_years(part), y, lines.swapaxes(0, 1), strict=True):
        if not reason:
            # The identity line comes first: its residuals are the raw errors.
            corrections = np.vstack([[0, 1], own])
            errors = np.stack([_errors(corrections, values[at], part.age[at], weights[at]) for at in members], axis=2)
            count = len(members)
            rows.add(
                replace(part, clocks=[name]),
                "transfer",
                reference=cohorts.names.repeat(count),
                cohort=np.tile(cohorts.names, count),
                n=np.tile(cohorts.sizes, count),
                rmse=errors[0, 1:].ravel(),
                raw_rmse=np.tile(errors[0, 0], count),
                median_abs_error=errors[1, 1:].ravel(),
                raw_median_abs_error=np.tile(errors[1, 0], count),
            )


def _errors(lines: Array, predicted: Array, age: Array, weights: Array) -> Array:
    """RMSE and median absolute error about each line."""
    absolute = np.abs(predicted - lines[:, :1] - lines[:, 1:] * age)
    equal = np.ptp(weights) == 0
    median = np.median(absolute, axis=1) if equal else np.concatenate([Median(row)(weights[None]) for row in absolute])
    return np.stack([np.sqrt(absolute**2 @ weights / weights.sum()), median])
