"""Epigenetic age acceleration, sample by sample."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from eaastats.analysis.eaa import ACCELERATIONS
from eaastats.analysis.smoother import Smoother, TooFewRows
from eaastats.core.columns import resolve, sampling_weights
from eaastats.core.design import Design
from eaastats.core.errors import InputError, listed, warn
from eaastats.core.kinds import Kinds, kind_by_name
from eaastats.core.levels import Selection, selected_rows
from eaastats.core.options import Column, Columns, Seed, as_list, as_seed, check_choice, check_count, refuse_unused
from eaastats.core.part import Part
from eaastats.core.study import Study
from eaastats.numerics import Array
from eaastats.numerics.resampling import assign_folds


def age_acceleration(
    data: pd.DataFrame,
    clocks: Columns,
    *,
    method: str = "residual",
    age: Column = "age",
    reference: Selection | pd.DataFrame | None = None,
    folds: int | None = None,
    criterion: str = "gcv",
    by: Column = None,
    covariates: Columns = (),
    categorical: Columns = (),
    cohort: Column = None,
    subject: Column = None,
    weights: Column = None,
    kinds: Kinds = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Compute each sample's epigenetic age acceleration. Positive means older than expected.

    Parameters
    ----------
    method : {"residual", "gam", "difference", "relative"}
        The residual of the clock on linear age and `covariates`; the same with a penalised spline in age; predicted
        minus chronological age; or that difference divided by age.
    reference : mask, dict or DataFrame, optional
        The rows on which the regression is fitted: a mask, ``{column: level}``, or another table. Default: all.
    folds : int, optional
        Cross-fit, so that no sample's residual comes from a fit that saw it or its `subject`. `cohort` balances the
        folds and is not adjusted for.
    criterion : {"gcv", "reml"}
        How ``"gam"`` chooses its smoothness.

    Returns
    -------
    DataFrame
        A column per clock, on the index of `data`. A score's residual stays in the score's unit. With ``"gam"``,
        ``.attrs["edf"]`` holds the effective degrees of freedom of each clock's smooth (the mean over its fits).

    Examples
    --------
    >>> data = pd.DataFrame({"age": [20, 30, None, 50, 60], "clock": [25, 28, 40, 55, 58]})
    >>> age_acceleration(data, "clock").clock.round(1).tolist()
    [2.1, -4.2, nan, 4.2, -2.1]
    """
    check_choice("method", method, [*ACCELERATIONS, "relative"])
    check_choice("criterion", criterion, ["gcv", "reml"])
    refuse_unused(method, {"criterion": method != "gam" and criterion != "gcv"})
    regression = {"reference": reference, "folds": folds, "covariates": covariates, "weights": weights}
    if method in ("difference", "relative"):
        refuse_unused(method, regression)
    table, fitted_on = _with_reference(data, reference, [age, by, weights, *as_list(clocks), *as_list(covariates)])
    if folds is not None:
        check_count("folds", folds, 2, max(len(data), 2))
        if isinstance(reference, pd.DataFrame):
            raise InputError("A separate reference table needs no cross-fitting; leave out folds.")
    study = Study(
        table,
        clocks,
        age=age,
        by=by,
        covariates=covariates,
        categorical=categorical,
        subject=subject if folds else None,
        kinds=kinds,
    )
    if method in ("difference", "relative"):
        return _frame(data, study, _differences(study, relative=method == "relative"))
    smoother = Smoother(criterion if method == "gam" else None)
    # A row without a weight or a cohort still gets its residual, so these two are not the study's requirements.
    fit_weights = None if weights is None else sampling_weights(table, weights)
    strata = study.levels(cohort).codes + 1 if cohort is not None and folds else np.zeros(len(table), int)
    fitted_on = fitted_on if fit_weights is None else fitted_on & (fit_weights > 0)
    values = _residuals(study, smoother, _Plan(fitted_on, fit_weights, strata, folds, as_seed(rng)))
    if reference is None and not folds and not study.covariates:
        stated = study.stated_kinds()
        for row, (name, given) in zip(values, study.values.items(), strict=True):
            if stated.get(name, kind_by_name(name)) == "acceleration":
                row[:] = given
    result = _frame(data, study, values)
    if method == "gam":
        result.attrs["edf"] = {name: float(np.mean(edf)) for name, edf in smoother.edf.items()}
    return result


@dataclass(frozen=True)
class _Plan:
    """Which rows are fitted on, with what weights, and how they are cross-fitted."""

    fitted_on: Array
    weights: Array | None
    strata: Array
    folds: int | None
    seed: int


def _residuals(study: Study, smoother: Smoother, plan: _Plan) -> Array:
    values = np.full((len(study.values), len(study.age)), np.nan)
    place = {name: row for row, name in enumerate(study.values)}
    beyond, unmatched = np.zeros(len(study.age), bool), np.zeros(len(study.age), bool)
    failures: list[str] = []
    for part in study.parts():
        if part.problem:
            part.note(f"{listed(part.clocks)}: {part.problem}")
            continue
        y = part.read()
        design = Design(len(part.rows))
        for term in (part.age, *part.covariates.values()):
            design.add(term)
        linear, known = design.matrix(), plan.fitted_on[part.rows]
        weights = None if plan.weights is None else plan.weights[part.rows]
        try:
            expected = [
                (test, smoother.predict(part.clocks, linear, part.age, weights, y, train, test))
                for train, test in _splits(part, plan)
            ]
        except TooFewRows as error:
            failures.append(str(error))
            part.note(f"{listed(part.clocks)}: {error}")
            continue
        for test, own in expected:
            y[:, test] -= own
        if y.shape == (len(place), len(study.age)):
            values = y
        else:
            values[np.array([[place[name]] for name in part.clocks]), part.rows] = y
        beyond[part.rows] |= (part.age < part.age[known].min()) | (part.age > part.age[known].max())
        unmatched[part.rows] |= np.isnan(y[0])
    if failures and np.isnan(values).all():
        raise InputError(f"{failures[0]}; use fewer terms or more rows.")
    if beyond.any():
        study.note(f"{beyond.sum():,} rows lie beyond the reference's ages, so their expected values are extrapolated.")
    if unmatched.any():
        study.note(f"{unmatched.sum():,} rows are missing because no fitted row shares their covariate's level.")
    return values


def _splits(part: Part, plan: _Plan) -> Iterator[tuple[Array | slice, Array | slice]]:
    """Training and test rows. Subjects with no row in the reference get the fit on all of it."""
    known, folds = plan.fitted_on[part.rows], plan.folds
    if not folds:
        yield slice(None) if known.all() else known, slice(None)
        return
    units = np.lexsort([part.study.row_keys[part.rows], part.age]).argsort() if part.clusters is None else part.clusters
    fitted_units, codes = np.unique(units[known], return_inverse=True)
    if len(fitted_units) < folds:
        raise TooFewRows(f"{folds} folds need as many subjects or samples, but the fit has {len(fitted_units)}")
    fold_of_unit = np.full(units.max() + 1, -1)
    fold_of_unit[units[known]] = assign_folds(
        codes, plan.strata[part.rows][known], folds, np.random.default_rng(plan.seed)
    )
    fold = fold_of_unit[units]
    for held_out in np.unique(fold):
        yield known & (fold != held_out), fold == held_out


def _differences(study: Study, relative: bool) -> Array:
    _require_years(study)
    values = np.stack(list(study.values.values()))
    for row, (name, kind) in zip(values, study.kinds.items(), strict=True):
        present = row[~np.isnan(row)]
        if not len(present) or (len(present) > 1 and np.ptp(present) == 0):
            study.note(f"{name}: not estimable: the clock is constant or has no values.")
            row[:] = np.nan
        elif kind == "age":
            row -= study.age
    if relative and (study.age <= 0).any():
        study.note(f"{(study.age <= 0).sum():,} rows aged 0 or less have no relative acceleration.")
    return values / np.where(study.age > 0, study.age, np.nan) if relative else values


def _require_years(study: Study) -> None:
    scores = [name for name, kind in study.kinds.items() if kind == "score"]
    if scores:
        raise InputError(
            f"{listed(scores)}: a score is not in years, so it has no difference from age. Use 'residual'."
        )


def _with_reference(
    data: pd.DataFrame, reference: Selection | pd.DataFrame | None, columns: list[Column]
) -> tuple[pd.DataFrame, Array]:
    """One table, and its rows to fit on. A separate reference goes below the data."""
    if reference is None:
        return data, np.ones(len(data), bool)
    if not isinstance(reference, pd.DataFrame):
        return data, selected_rows(data, reference, "reference")
    ours = {resolve(data, name): name for name in columns if name is not None}
    try:
        theirs = pd.DataFrame({own: reference[resolve(reference, name)] for own, name in ours.items()})
    except InputError as error:
        raise InputError(f"In the reference table: {error}") from None
    table = pd.concat([data[list(ours)].astype(object), theirs.astype(object)]).infer_objects()
    return table, np.arange(len(table)) >= len(data)


def _frame(data: pd.DataFrame, study: Study, values: Array) -> pd.DataFrame:
    for note in study.notes:
        warn(note)
    return pd.DataFrame(values[:, : len(data)].T, index=data.index, columns=list(study.values), copy=False)
