"""A test of every site."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from eaastats.core import matrices
from eaastats.core.errors import InputError, listed
from eaastats.core.fields import Fields, t_fields
from eaastats.core.levels import Levels
from eaastats.core.options import Column, Columns, check_choice, check_resampling, refuse_unused
from eaastats.core.result import Result
from eaastats.core.table import JOINT, finish_table
from eaastats.methylation.site_design import SiteDesign
from eaastats.numerics import Array
from eaastats.numerics.blocks import in_blocks
from eaastats.numerics.columnwise import correlation_p, correlations, row_quantiles
from eaastats.numerics.moderated import SiteFits
from eaastats.numerics.ranks import rank_correlations, rank_sum_test

METHODS = {
    "moderated": "a linear model with limma's moderated t and F statistics",
    "variability": "DiffVar: a linear model of the absolute residuals, with statistics moderated towards a trend",
    "mannwhitney": "a Mann-Whitney test (normal approximation), whose estimate is the difference of medians",
    "pearson": "Pearson's correlation",
    "spearman": "Spearman's correlation",
}
CAPTIONS = {
    "summary": "Sites tested, genomic inflation and the prior for the variances",
    "contrasts": "Each level against the baseline, by site",
}
UNTESTED = "not estimable: the site is constant, or has too few values"


def site_tests(
    betas: pd.DataFrame,
    samples: pd.DataFrame,
    *,
    variable: Column,
    covariates: Columns = (),
    categorical: Columns = (),
    cohort: Column = None,
    subject: Column = None,
    baseline: Any = None,
    method: str = "moderated",
    m_values: bool = False,
    confidence_level: float = 0.95,
) -> Result:
    """Test each column of any matrix against `variable`, giving a row per ``site``. Age is adjusted for only if named.

    A numeric variable gives a ``slope`` and two levels a ``shift``. More levels give an F test, with the contrasts in
    ``.details``. ``.details["summary"]`` has the genomic inflation.

    Parameters
    ----------
    subject : column, optional
        If the variable changes within at least half of the subjects, each is its own control. Otherwise a subject's
        samples are averaged.
    baseline : optional
        The level to compare with. Default: the largest.
    method : {"moderated", "variability", "mannwhitney", "pearson", "spearman"}
        The last three are the papers' tests, and adjust for nothing.
    m_values : bool
        Test the M-values of beta values, not the values as given.

    Examples
    --------
    >>> import eaastats as ea
    >>> table = site_tests(*ea.datasets.methylation_example(), variable="age", cohort="cohort").table
    >>> bool((table.q_value[:60] < 0.05).all())
    True
    """
    check_choice("method", method, METHODS)
    check_resampling(confidence_level)
    modelled = method in ("moderated", "variability")
    if not modelled:
        refuse_unused(method, {"covariates": covariates, "cohort": cohort, "subject": subject})
    matrix = matrices.as_matrix(betas)
    design, sites = (
        SiteDesign.read(matrix, samples, variable, baseline, covariates, categorical, cohort, subject),
        matrix.columns.to_numpy(object),
    )

    def over_sites(compute: Callable[[Array], Array]) -> Array:
        def on(block: Array) -> Array:
            block = design.rows_of(block)
            with np.errstate(invalid="ignore", divide="ignore"):
                return compute(matrices.m_values(matrices.require_betas(block)) if m_values else block)

        return in_blocks(on, matrix.to_numpy())

    fields, summary, details = (
        _modelled(design, over_sites, method, sites, confidence_level)
        if modelled
        else (_plain(design, over_sites, method), {}, {})
    )
    untested = np.isnan(fields["p_value"])
    if untested.all():
        raise InputError(f"None of the {len(sites):,} sites can be tested: they are constant, or have too few values.")
    table = finish_table(
        {"site": sites, "variable": variable, "note": np.where(untested, UNTESTED, np.array("", object))} | fields
    )
    inflation = special.chdtri(1, np.median(fields["p_value"][~untested])) / special.chdtri(1, 0.5)
    counts = (
        f"{(~untested).sum():,} sites were tested"
        + f"; {untested.sum():,} are constant or have too few values" * bool(untested.any())
    )
    adjusted = f", adjusted for {listed(design.adjustments, 40)}" * bool(design.adjustments)
    repeats = (
        ""
        if design.subjects is None
        else f" Each {subject} was a fixed effect."
        if design.paired
        else f" The samples of each {subject} were averaged."
    )
    return Result(
        name="site_tests",
        title=f"Tests of sites against {variable}",
        table=table,
        methods=(
            f"Each site{', as an M-value,' * m_values} was tested against {variable} by "
            f"{METHODS[method]}{adjusted}.{repeats} {counts}. q-values are Benjamini-Hochberg's across sites."
        ),
        details={
            "summary": pd.DataFrame(
                [{"sites": (~untested).sum(), "untested": untested.sum(), "inflation": inflation} | summary]
            )
        }
        | details,
        captions=CAPTIONS,
        excluded=design.excluded,
        notes=(f"{counts}. Genomic inflation is {inflation:.2f}.",),
        confidence_level=confidence_level,
    )


def _modelled(
    design: SiteDesign, over_sites: Callable, method: str, sites: Array, confidence_level: float
) -> tuple[Fields, Fields, dict[str, pd.DataFrame]]:
    model, spread = design.model(), design.model(by_subject=False) if method == "variability" else None

    def summarise(block: Array) -> Array:
        if spread is not None:
            block = (
                np.abs(spread.residuals(block))
                / np.sqrt(np.where(spread.model.leverage < 1 - 1e-9, 1 - spread.model.leverage, np.nan))[:, None]
            )
        return model.summarise(design.pooled(block))

    moderated = (fits := SiteFits.of(over_sites(summarise))).moderate(trend=spread is not None)
    contrasts = [
        t_fields(estimate, np.sqrt(moderated.variance * variance), moderated.df, confidence_level)
        for estimate, variance in zip(fits.estimates, fits.variances, strict=True)
    ]
    contrasts = [
        fields | {"estimate": np.where(np.isnan(fields["p_value"]), np.nan, fields["estimate"])} for fields in contrasts
    ]
    summary = {
        "prior_df": moderated.prior_df,
        "prior_variance": np.median(moderated.prior_variance) if len(moderated.prior_variance) else np.nan,
    }
    shared, groups = (
        {"measure": "spread" if spread else "shift" if isinstance(design.variable, Levels) else "slope", "n": fits.n},
        design.variable,
    )
    if not isinstance(groups, Levels):
        return shared | contrasts[0], summary, {}
    names, shared["baseline"] = np.delete(groups.names, design.baseline), groups.names[design.baseline]
    if len(names) == 1:
        return shared | contrasts[0] | {"level": names[0]}, summary, {}
    statistic, p_value = moderated.f_test()
    each = pd.concat(
        [
            pd.DataFrame({"site": sites, "level": name, "baseline": shared["baseline"]} | fields)
            for name, fields in zip(names, contrasts, strict=True)
        ],
        ignore_index=True,
    )
    return (
        shared | {"level": JOINT, "statistic": statistic, "df": len(names), "df2": moderated.df, "p_value": p_value},
        summary,
        {"contrasts": each},
    )


def _plain(design: SiteDesign, over_sites: Callable, method: str) -> Fields:
    variable = design.variable
    if method != "mannwhitney":
        if isinstance(variable, Levels):
            raise InputError(f"method={method!r} needs a numeric variable.")
        r, n = over_sites(
            lambda block: (correlations if method == "pearson" else rank_correlations)(block.astype(float), variable)
        )
        return {
            "measure": "r",
            "estimate": r,
            "df": n - 2,
            "p_value": correlation_p(r, np.where(n > 2, n - 2, np.nan)),
            "n": n,
        }
    if not isinstance(variable, Levels) or len(variable.names) != 2:
        raise InputError("method='mannwhitney' needs a variable with two levels; name a numeric one in categorical=.")
    first = variable.codes != design.baseline

    def test(block: Array) -> Array:
        gap = row_quantiles(block[first].T, 0.5) - row_quantiles(block[~first].T, 0.5)
        return np.vstack([rank_sum_test(block, first), gap, (~np.isnan(block)).sum(axis=0)])

    found = dict(zip(("statistic", "p_value", "estimate", "n"), over_sites(test), strict=True))
    return found | {
        "measure": "shift",
        "level": variable.names[1 - design.baseline],
        "baseline": variable.names[design.baseline],
    }
