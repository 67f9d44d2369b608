"""Whether a clock's relation to age is the same in every reference set."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from eaastats.analysis.fit import CONFOUNDED, EXACT_FIT, HIDDEN_VARIANCE, LEAST_VISIBLE_SHARE, RobustFit, left_out_note
from eaastats.analysis.transfer import CAPTIONS, add_reference_lines
from eaastats.core.design import Design
from eaastats.core.errors import InputError
from eaastats.core.estimates import NO_RESIDUAL_DF, Estimates
from eaastats.core.fields import Fields, withheld
from eaastats.core.kinds import Kinds
from eaastats.core.levels import Levels, Selection, selected_rows
from eaastats.core.methods import describe_adjustment, describe_families, describe_weights
from eaastats.core.options import Column, Columns, Seed, as_seed, check_choice, check_resampling, refuse_unused
from eaastats.core.part import Part
from eaastats.core.progress import progress
from eaastats.core.result import Result
from eaastats.core.study import Study
from eaastats.core.table import JOINT
from eaastats.numerics import Array
from eaastats.numerics.linear import LinearModel, nested_f
from eaastats.numerics.sandwich import Hypothesis
from eaastats.numerics.wild import WildBootstrap

MEASURES = ("overall", "intercept", "slope")
SMALLEST_COHORT = 5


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
    adjustments: dict[str, Any] = {"covariates": covariates, "subject": subject, "cluster": cluster, "weights": weights}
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
    rows = Estimates(study, CAPTIONS)
    seed = as_seed(rng)
    keys = {"variable": cohort, "level": JOINT}
    for part in study.parts(within=within, drop_alone=None if method == "anova" else []):
        if part.problem or len(study.cohort[part.rows].names) < 2:
            rows.add_blank(part, MEASURES, part.problem or "not estimable: there is only one cohort", **keys)
            continue
        part, y = part.in_fixed_order()
        cohorts = study.cohort[part.rows]
        tests = _anova(part, y, cohorts) if method == "anova" else _adjusted(part, y, cohorts, n_resamples, seed)
        for measure, fields in zip(MEASURES, tests, strict=True):
            rows.add(part, measure=measure, **keys, **fields)
        add_reference_lines(rows, part, y, cohorts)
    methods = f"{_describe(study, method, n_resamples)} {describe_families(study, 'measure, across clocks')}"
    return rows.result("reference_stability", "Stability across reference sets", methods)


def _describe(study: Study, method: str, n_resamples: int) -> str:
    if method == "anova":
        return (
            f"Chronological age was regressed on predicted age, {study.cohort_name} and their interaction, and the "
            "terms were tested by a Type II ANOVA with classical F tests."
        )
    errors = "HC2" if study.cluster is None else f"CR2 by {study.cluster_name}"
    return (
        f"Each clock was regressed on {study.cohort_name} and its interaction with linear age, "
        f"{describe_adjustment(study, cohort=None)}. Intercepts and slopes were tested together (overall); intercepts "
        f"alone in the additive model; and slopes alone. {describe_weights(study)}Tests were robust ({errors}), with "
        f"p-values from {n_resamples:,} wild bootstrap resamples under the null hypothesis. They assume exact ages."
    )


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
