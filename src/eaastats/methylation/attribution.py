"""Which sites a linear clock's predictions, and its differences between groups, come from."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from eaastats.clocks.inputs import side_by_side
from eaastats.clocks.linear import LinearClock
from eaastats.clocks.transforms import AgeTransform
from eaastats.core.columns import resolve
from eaastats.core.errors import InputError
from eaastats.core.ids import align_samples
from eaastats.core.options import Column, Columns, check_choice
from eaastats.core.result import Result
from eaastats.io.annotation import Manifest, read_manifest, site_genes
from eaastats.io.sites import site_list
from eaastats.methylation.as_clocks import compare_sites, refinished

TOTAL = "(total)"
CAPTIONS = {"importance": "Importance of each site: its mean absolute contribution, or SHAP value"}


def contributions(clock: Any, betas: pd.DataFrame) -> pd.DataFrame:
    """What each site adds to each sample's score, against the average sample: a linear clock's SHAP values.

    A row sums to the sample's score less the mean score, on the transformed scale where the clock has one. A site's
    linear and squared terms are added together. ``.abs().mean()`` is each site's overall importance.

    Examples
    --------
    >>> contributions(LinearClock(pd.Series({"cg1": 10})), pd.DataFrame({"cg1": [0.25, 0.75]})).cg1.tolist()
    [-2.5, 2.5]
    """
    clock = linear_clock(clock)
    terms = clock.terms
    parts = pd.DataFrame(
        (terms.values(betas, clock.fill)[0] * terms.table.coefficient.to_numpy()).T,
        terms.table.site.to_numpy(),
        betas.index,
    )
    by_site = parts.groupby(level=0, sort=False).sum(min_count=1).T.mask(parts.isna().any(), axis=0)
    return by_site - by_site.mean()


def attribution(
    clock: Any,
    betas: pd.DataFrame,
    samples: pd.DataFrame,
    *,
    group: Column,
    baseline: object = None,
    age: Column = "age",
    covariates: Columns = (),
    categorical: Columns = (),
    cohort: Column = None,
    subject: Column = None,
    cluster: Column = None,
    weights: Column = None,
    age_adjustment: str = "spline",
    confidence_level: float = 0.95,
) -> Result:
    """Split a linear clock's adjusted shift between groups exactly into its sites' parts, the largest first.

    The ``"(total)"`` row is `bias_test`'s shift of the clock, on the transformed scale where it has one. ``share`` is
    a site's part of it.

    Examples
    --------
    >>> import eaastats as ea
    >>> betas, samples = ea.datasets.methylation_example()
    >>> attribution(LinearClock(pd.Series(20, betas.columns[3:9])), betas, samples, group="ancestry").table.site[0]
    '(total)'
    """
    options = {
        key: value for key, value in locals().items() if key not in ("clock", "betas", "samples", "group", "baseline")
    }
    check_choice("age_adjustment", age_adjustment, ["spline", "linear"])
    clock = linear_clock(clock)
    betas = with_features(clock, betas, samples)
    parts = contributions(clock, betas).rename(columns={name: f"{name} (feature)" for name in clock.features})
    chosen = baseline if isinstance(baseline, Mapping) else {} if baseline is None else {group: baseline}
    result = compare_sites(
        pd.concat([parts.sum(axis=1, min_count=1).rename(TOTAL), parts], axis=1),
        samples,
        group,
        ["shift"],
        baseline=chosen,
        **options,
    )
    table = result.table
    whole, constant = table.site == TOTAL, table.note.str.contains("constant") & (table.site != TOTAL)
    table = table.assign(
        estimate=table.estimate.mask(constant, 0),
        note=table.note.mask(constant, "the site is constant"),
        measure=np.where(whole, "shift", "contribution"),
    )
    table["share"] = table.estimate / table.level.map(table[whole].set_index("level").estimate)
    table = table.iloc[np.lexsort([-table.estimate.abs(), ~whole, pd.factorize(table.level)[0]])]
    importance = parts.abs().mean().sort_values(ascending=False).rename_axis("site").rename("importance").reset_index()
    plain = clock.age_transform != "logistic" and AgeTransform.of(clock.age_transform).kind == "identity"
    methods = (
        "Each site's contribution to the clock (its coefficient times its "
        f"value{'' if plain else ', on the transformed scale'}) "
        f"was the outcome of the model for the shift, so the sites' estimates add up to the clock's. {result.methods}"
    )
    return replace(
        result,
        name="attribution",
        title=f"The sites behind the shift by {group}",
        table=refinished(table),
        methods=methods,
        details={"importance": importance},
        captions=CAPTIONS,
    )


def overlap(clocks: Mapping[str, Any], *, manifest: Manifest | None = None) -> pd.DataFrame:
    """Count the sites that each pair of clocks (or lists of sites) shares and, given a manifest, the genes.

    Examples
    --------
    >>> overlap({"a": ["cg1", "cg2"], "b": ["cg2", "cg3"]}).shared.tolist()
    ['cg2']
    """
    sites = {name: sites_of(clock) for name, clock in clocks.items()}
    members: dict[str, Mapping[str, Any]] = {"sites": sites}
    if manifest is not None:
        table = read_manifest(manifest)
        members["genes"] = {name: site_genes(table, own) for name, own in sites.items()}
    rows = []
    for kind, lists in members.items():
        for first, second in combinations(lists, 2):
            a, b = set(lists[first]), set(lists[second])
            rows.append(
                [kind, first, second, len(a), len(b), len(a & b), len(a & b) / len(a | b), ";".join(sorted(a & b))]
            )
    return pd.DataFrame(rows, columns=["of", "first", "second", "n_first", "n_second", "n_shared", "jaccard", "shared"])


def with_features(clock: LinearClock, betas: pd.DataFrame, samples: pd.DataFrame) -> pd.DataFrame:
    """The matrix, with any features of the clock that only the sample table has."""
    if not (lacking := [name for name in clock.features if name not in betas]):
        return betas
    places = align_samples(betas, samples)
    features = samples[[resolve(samples, name) for name in lacking]].set_axis(lacking, axis=1)[places >= 0]
    return side_by_side(betas.iloc[places[places >= 0]], features)


def linear_clock(clock: Any) -> LinearClock:
    found = getattr(clock, "clock_", clock)
    if not isinstance(found, LinearClock):
        raise InputError("This needs a linear clock: a LinearClock, or a fitted ElasticNetClock or TraitScore.")
    return found


def sites_of(source: Any) -> pd.Index:
    return site_list(source.terms.sites if isinstance(source, LinearClock) else getattr(source, "sites_", source))
