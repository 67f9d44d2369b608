"""The sentences that Methods paragraphs share."""

from eaastats.core.errors import listed
from eaastats.core.levels import Levels
from eaastats.core.study import Study


def describe_adjustment(study: Study, *others: str, cohort: str | None = "fixed effects") -> str:
    age = {
        "spline": "a natural cubic spline in age (knots at the 5, 35, 65 and 95% quantiles)",
        "linear": "linear age",
    }.get(study.age_adjustment or "")
    cohorts = f"{study.cohort_name} ({cohort})" if cohort and study.cohort is not None else None
    terms = list(filter(None, [age, *map(str, study.covariates), cohorts, *others]))
    return f"adjusted for {listed(terms, 40)}" if terms else "without adjustment"


def describe_errors(study: Study) -> str:
    errors = (
        "heteroskedasticity-robust (HC2)"
        if study.cluster is None
        else f"robust to clustering by {study.cluster_name} (CR2)"
    )
    return f"{describe_weights(study)}Standard errors were {errors}, with Bell-McCaffrey degrees of freedom."


def describe_weights(study: Study) -> str:
    return "" if study.weights is None else f"Samples were weighted by {study.weights_name}. "


def describe_families(study: Study, family: str = "variable and measure, across clocks and levels") -> str:
    within = "" if study.by is None else f" The analysis was repeated within each level of {study.by_name}."
    return f"Benjamini-Hochberg q-values were computed within each {family}.{within}"


def describe_reading(study: Study) -> list[str]:
    """How the columns were understood, in sentences."""
    numeric = [name for name, values in study.covariates.items() if not isinstance(values, Levels)]
    readings = {
        "Ages in years": [name for name, kind in study.kinds.items() if kind == "age"],
        "Accelerations, used as given": [name for name, kind in study.kinds.items() if kind == "acceleration"],
        "Scores, not in years": [name for name, kind in study.kinds.items() if kind == "score"],
        "Numeric covariates": numeric,
        "Categorical covariates": [name for name in study.covariates if name not in numeric],
    }
    return [f"{reading}: {listed(names, 40)}." for reading, names in readings.items() if names]
