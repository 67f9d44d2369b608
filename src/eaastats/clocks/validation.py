"""Out-of-fold predictions, with everything learned inside the fold."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import is_classifier, is_regressor

from eaastats.clocks.job import Job
from eaastats.core.errors import InputError, warn
from eaastats.core.levels import Levels, Selection, levels
from eaastats.core.options import MOST_COHORTS, Column, Seed, as_seed, check_count
from eaastats.core.progress import progress
from eaastats.numerics.resampling import assign_folds


def cross_validate(
    estimator: Any,
    betas: pd.DataFrame,
    samples: pd.DataFrame,
    *,
    target: Column = "age",
    cohort: Column = None,
    subject: Column = None,
    folds: int | Column = None,
    train: Selection | None = None,
    weights: Column = None,
    positive: Any = None,
    return_estimators: bool = False,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> Any:
    """Predict each sample from a model that saw neither it nor its subject.

    Parameters
    ----------
    samples : DataFrame
        Joined to `betas` by id, which may be its index or any column.
    cohort, folds
        With `cohort` alone, one cohort is left out at a time. Otherwise there are `folds` (by default 5), balanced by
        cohort and by class. `folds` may also name a column that assigns them.
    train : mask or dict, optional
        Learn from these samples only, such as ``{"status": "control"}``. All are still predicted.
    positive : optional
        For a classifier, the class whose probability is predicted. Default: 1, True, or the class that is not
        named like a control; failing that, the last in alphabetical order.
    n_jobs : int, optional
        Folds at once, on joblib. The elastic net uses all cores within a fold already.

    Returns
    -------
    DataFrame
        `samples` with ``predicted`` and ``fold``; with `return_estimators`, also a dict of each fold's estimator.

    Examples
    --------
    >>> import eaastats as ea
    >>> betas, samples = ea.datasets.methylation_example()
    >>> table = cross_validate(ea.clocks.ElasticNetClock(), betas, samples, cohort="cohort")
    >>> bool(table.predicted.corr(table.age) > 0.9)
    True
    """
    job = Job.prepare(estimator, betas, samples, target, subject, train, weights, positive)
    for name in {"predicted", "fold"} & set(samples) - {folds if pd.api.types.is_hashable(folds) else None}:
        raise InputError(f"The samples have a column {name!r} already; rename it, so that it is not lost.")
    assigned = _assign(job, samples, cohort, folds, as_seed(rng))
    tests = [assigned.codes == code for code in range(len(assigned.names))]
    trains = [job.trainable & (assigned.codes >= 0) & ~np.isin(job.units, job.units[test]) for test in tests]
    for name, rows in zip(assigned.names, trains, strict=True):
        job.check_trainable(rows, f"Without fold {name}")
    tasks = (
        delayed(job.fit_and_predict)(rows, test, return_estimators) for rows, test in zip(trains, tests, strict=True)
    )
    done = list(progress(Parallel(n_jobs=n_jobs, return_as="generator")(tasks), "Folds", len(tests)))
    added = pd.concat([frame for frame, _ in done]).reindex(range(len(job.rows))).assign(fold=assigned.labels.tolist())
    added = added.set_axis(job.rows).reindex(range(len(samples)))
    table = samples.assign(**{name: column.array for name, column in added.items()})
    if job.positive:
        table.attrs["positive"] = job.positive
    if not is_regressor(estimator):
        table.attrs["kinds"] = {"predicted": "score"}
    estimators = dict(zip(assigned.names.tolist(), (fitted for _, fitted in done), strict=True))
    return (table, estimators) if return_estimators else table


def selection_frequency(estimators: Mapping[Any, Any]) -> pd.DataFrame:
    """In how many of `cross_validate`'s folds each site was in the model, the most often chosen first."""
    counts = pd.Series([site for fitted in estimators.values() for site in fitted.sites_], dtype=object).value_counts()
    return pd.DataFrame(
        {"site": counts.index, "folds": counts.to_numpy(), "share": counts.to_numpy() / len(estimators)}
    )


def _assign(job: Job, samples: pd.DataFrame, cohort: Column, folds: Any, seed: int) -> Levels:
    given = cohort if folds is None else folds
    if given is not None and not isinstance(folds, Integral):
        assigned = levels(samples, given, MOST_COHORTS)[job.rows]
        if len(assigned.names) < 2:
            raise InputError(
                f"Column {given!r} has one cohort or fold only, so none can be left out; give folds=5 instead."
            )
        if (assigned.codes < 0).any():
            warn(f"{(assigned.codes < 0).sum():,} samples have no {given}, and are neither trained on nor predicted.")
        return assigned
    count = 5 if folds is None else folds
    strata = (
        np.zeros(len(job.rows), int) if cohort is None else levels(samples, cohort, MOST_COHORTS).codes[job.rows] + 1
    )
    check_count("folds", count, 2, max(job.units.max() + 1, 2))
    if is_classifier(job.estimator):
        fewest = min(len(np.unique(job.units[job.trainable & (job.y == label)])) for label in (0, 1))
        if fewest < count:
            raise InputError(
                f"The smaller class has {fewest} subjects or samples, fewer than the {count} folds; use fewer folds."
            )
        strata = strata + (MOST_COHORTS + 1) * (job.y == 1)
    strata = strata + 2 * (MOST_COHORTS + 1) * job.trainable
    return Levels(assign_folds(job.units, strata, count, np.random.default_rng(seed)), np.arange(1, count + 1))
