"""The search for a cutoff in acceleration, with a p-value that accounts for the search."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from eaastats.analysis.eaa import ACCELERATIONS, accelerations, describe_acceleration
from eaastats.analysis.ratios import DIVERGED
from eaastats.core.estimates import Estimates
from eaastats.core.fields import Fields, ratio_fields
from eaastats.core.kinds import Kinds
from eaastats.core.methods import describe_adjustment, describe_families
from eaastats.core.options import (
    Column,
    Columns,
    Seed,
    as_list,
    as_seed,
    check_between,
    check_choice,
    check_count,
    check_resampling,
    refuse_unused,
)
from eaastats.core.part import Part
from eaastats.core.progress import progress
from eaastats.core.result import Result
from eaastats.core.study import Study
from eaastats.numerics import Array
from eaastats.numerics.cutpoints import AdjustedScan, lausen_schumacher
from eaastats.numerics.resampling import percentile_interval, resampling_p
from eaastats.numerics.threads import single_threaded_blas
from eaastats.survival.follow_up import FollowUp, adjustment_columns
from eaastats.survival.scanner import Scanner, Search

MEASURES = ("cutoff", "hazard_ratio", "naive_hazard_ratio")
SCARCE_SHARE, SCARCE_COUNT = 0.25, 200
CAPTIONS = {
    "scan": "The statistic at every cutoff, and the threshold that its maximum must pass",
    "bootstrap": "The cutoff chosen again in each bootstrap resample",
    "validation": "Stability of the cutoff over the bootstrap resamples",
    "paper_rule": "The breast paper's verdict on the cutoff. Noise passes it in about 30% of data sets",
    "approximations": "Lausen and Schumacher's approximate p-values for the maximum",
    "groups": "Each sample's side of the cutoff",
}


def cutoff_scan(
    data: pd.DataFrame,
    clocks: Columns,
    *,
    time: Column,
    event: Column,
    event_value: Any = None,
    method: str = "adjusted",
    min_share: float = 0.2,
    bootstrap_size: int = 1,
    age: Column = "age",
    by: Column = None,
    covariates: Columns = (),
    categorical: Columns = (),
    cohort: Column = None,
    subject: Column = None,
    age_adjustment: str | None = "spline",
    acceleration: str = "residual",
    kinds: Kinds = None,
    confidence_level: float = 0.95,
    n_resamples: int = 9999,
    n_bootstrap: int = 200,
    rng: Seed = 0,
) -> Result:
    """Find the cutoff in acceleration that best separates survival, and test it honestly.

    Low means at or below the cutoff. Only the ``cutoff`` row has a p-value, corrected for the search; its interval is
    the bootstrap's. ``hazard_ratio`` (high against low) is corrected for optimism, and ``naive_hazard_ratio`` is not.

    Parameters
    ----------
    method : {"adjusted", "logrank", "maxstat"}
        ``"adjusted"`` allows for age, covariates and cohort. ``"logrank"`` is the breast paper's scan, whose own
        p-value is ``naive_p_value``. ``"maxstat"`` is R's. Neither of those adjusts for anything.
    min_share : float
        The least share of samples on each side.
    bootstrap_size : int
        Resamples for the cutoff's interval hold this many times the samples. The paper's rule is ``method="logrank",
        bootstrap_size=2, n_bootstrap=100``, and its verdict is in ``.details["paper_rule"]``.

    Examples
    --------
    >>> import eaastats as ea
    >>> result = cutoff_scan(ea.datasets.example(), "ClockA", time="years", event="died", n_bootstrap=20)
    >>> result.table.p_value.notna().tolist()
    [True, False, False]
    """
    check_choice("method", method, ["adjusted", "logrank", "maxstat"])
    check_choice("acceleration", acceleration, ACCELERATIONS)
    check_between("min_share", min_share, 0, 0.5 + 1e-9)
    check_count("bootstrap_size", bootstrap_size, 1, 10)
    check_resampling(confidence_level, n_resamples, n_bootstrap)
    if method != "adjusted":
        refuse_unused(
            method, {"covariates": as_list(covariates), "cohort": cohort, "age_adjustment": age_adjustment == "linear"}
        )
    study = Study(
        data,
        clocks,
        age=age,
        by=by,
        covariates=covariates,
        categorical=categorical,
        cohort=cohort,
        age_adjustment=age_adjustment if method == "adjusted" else None,
        kinds=kinds,
    )
    follow_up, rows = FollowUp.read(data, time, event, event_value), Estimates(study, CAPTIONS)
    plan = _Plan(rows, confidence_level, n_resamples, n_bootstrap, bootstrap_size, as_seed(rng))
    with single_threaded_blas():
        for part in follow_up.parts(study, subject):
            if part.problem:
                rows.add_blank(
                    part, MEASURES, part.problem, events=follow_up.event[part.rows].sum(), naive_p_value=np.nan
                )
            else:
                sets = follow_up.risk_sets(part)
                scanner = Scanner(method, sets, adjustment_columns(part, sets.strata), min_share)
                plan.run(part, scanner, _with_ties_restored(accelerations(part, acceleration), part))
    methods = f"{describe_acceleration(acceleration)} {_describe(study, method, min_share, plan)}"
    return rows.result("cutoff_scan", "Survival: cutoff scan (exploratory)", methods, confidence_level)


@dataclass(frozen=True)
class _Plan:
    rows: Estimates
    confidence_level: float
    n_resamples: int
    n_bootstrap: int
    bootstrap_size: int
    seed: int

    def run(self, part: Part, scanner: Scanner, markers: Array) -> None:
        draws = scanner.bootstrap(markers, self.n_bootstrap, 1, self.seed, optimism=True)
        if self.bootstrap_size > 1:
            draws[..., :2] = scanner.bootstrap(
                markers, self.n_bootstrap, self.bootstrap_size, self.seed, optimism=False
            )[..., :2]
        shared = {"events": scanner.sets.event.sum(), "naive_p_value": np.nan}
        for one, marker, own in progress(zip(part.each(), markers, draws, strict=True), "Cutoff scan", len(markers)):
            if (search := scanner.search(marker)) is None:
                self.rows.add_blank(one, MEASURES, _no_cutoff(marker, scanner.min_share), **shared)
                continue
            high = marker > search.cutoff
            sides = {"level": "high", "baseline": "low", "n_level": high.sum(), "n_baseline": (~high).sum()}
            cutoff = self._test(one, scanner, search) | self._validate(
                one, scanner.method, search, own[~np.isnan(own[:, 0])]
            )
            for measure, fields in zip(MEASURES, [cutoff, *self._ratios(scanner, high, own[:, 2])], strict=True):
                self.rows.add(one, measure=measure, **sides | shared | fields)
            sets, original = scanner.sets, one.rows.argsort()
            samples = {"row": one.rows, "time": sets.time, "event": sets.event, "acceleration": marker, "high": high}
            self.rows.add(one, "groups", **{key: values[original] for key, values in samples.items()})

    def _test(self, part: Part, scanner: Scanner, search: Search) -> Fields:
        scan, event = search.scan, scanner.sets.event
        null = scan.null(self.n_resamples, self.seed)
        p_value, note = float(resampling_p(null, search.chi_square)), ""
        if isinstance(scan, AdjustedScan) and event.mean() < SCARCE_SHARE and event.sum() < SCARCE_COUNT:
            p_value = max(p_value, scan.permuted_p(self.n_resamples, self.seed))
            note = "events are scarce, so p is the larger of the multiplier and permutation p-values"
        threshold = np.quantile(null, self.confidence_level, method="higher")
        self.rows.add(
            part,
            "scan",
            cutoff=search.cutoffs,
            n_low=search.splits,
            statistic=_statistic(scanner.method, scan.chi_square),
            naive_p_value=special.erfc(np.sqrt(scan.chi_square / 2)),
            threshold=_statistic(scanner.method, threshold),
        )
        if scanner.method == "maxstat":
            first, second = lausen_schumacher(np.sqrt(search.chi_square), search.splits, len(event), scanner.min_share)
            self.rows.add(part, "approximations", lausen_1992_p_value=first, lausen_1994_p_value=second)
        return {
            "estimate": search.cutoff,
            "statistic": _statistic(scanner.method, search.chi_square),
            "p_value": p_value,
            "naive_p_value": special.chdtrc(1, search.chi_square),
            "note": note,
        }

    def _validate(self, part: Part, method: str, search: Search, draws: Array) -> Fields:
        if len(draws) < 2:
            return {}
        cutoffs, naive = draws[:, 0], special.chdtrc(1, draws[:, 1])
        low, high = percentile_interval(cutoffs, self.confidence_level)
        interval = {"conf_low": low, "conf_high": high}
        self.rows.add(part, "bootstrap", cutoff=cutoffs, statistic=_statistic(method, draws[:, 1]), naive_p_value=naive)
        self.rows.add(
            part, "validation", cutoff=search.cutoff, median_cutoff=np.median(cutoffs), **interval, resamples=len(draws)
        )
        if method == "logrank" and self.bootstrap_size == 2:
            inside, share = bool(low <= search.cutoff <= high), (naive < 0.05).sum() / self.n_bootstrap
            verdict = inside and bool(share >= 0.95)
            self.rows.add(
                part, "paper_rule", inside_interval=inside, share_significant=share, validated_by_paper_rule=verdict
            )
        return interval

    def _ratios(self, scanner: Scanner, high: Array, optimism: Array) -> list[Fields]:
        fit = scanner.fit(high)
        if not fit.settled[-1]:
            return [{"note": DIVERGED}] * 2

        def ratio(log_ratio: float) -> Fields:
            fields = ratio_fields(log_ratio, np.sqrt(fit.inverse[-1, -1]), self.confidence_level)
            return {key: fields[key] for key in ("estimate", "std_error", "conf_low", "conf_high")}

        naive = ratio(fit.beta[-1]) | {"note": "too extreme, as the cutoff was chosen to make it so"}
        if np.isnan(optimism).all():
            return [{"note": "the correction for optimism needs bootstrap resamples"}, naive]
        return [ratio(fit.beta[-1] - np.sign(fit.beta[-1]) * np.nanmean(optimism)), naive]


def _statistic(method: str, chi_square: Any) -> Any:
    return chi_square if method == "logrank" else np.sqrt(chi_square)


def _with_ties_restored(markers: Array, part: Part) -> Array:
    """Values that differ only by rounding, as 45.3 - 40.1 and 55.3 - 50.1 do, become their largest."""
    for marker, values in zip(markers, part.read(), strict=True):
        ordered = np.sort(marker)
        tops = ordered[np.append(np.diff(ordered) > 1e-11 * np.abs(values).max(), True)]
        marker[:] = tops[tops.searchsorted(marker)]
    return markers


def _no_cutoff(marker: Array, min_share: float) -> str:
    counts = np.unique(marker, return_counts=True)[1]
    return (
        f"no admissible cutoff: {counts.max()} of {len(marker)} values are tied, and each side needs "
        f"{np.ceil(min_share * len(marker) - 1e-9):.0f}"
    )


def _describe(study: Study, method: str, min_share: float, plan: _Plan) -> str:
    draws = f"{plan.n_resamples:,}"
    test = {
        "adjusted": "a score test of the martingale residuals of a Cox model without the clock, "
        f"{describe_adjustment(study, cohort='strata')}. The p-value of the largest |Z| came from {draws} Gaussian "
        f"multiplier draws; with events in under {SCARCE_SHARE:.0%} of samples and fewer than {SCARCE_COUNT}, it was "
        "the larger of that and a permutation p-value",
        "logrank": f"an unadjusted log-rank test. The p-value of the largest chi-square came from {draws} permutations",
        "maxstat": (
            f"an unadjusted standardised sum of log-rank scores. The p-value of the largest |Z| came from {draws} "
            "permutations"
        ),
    }[method]
    size = "N" if plan.bootstrap_size == 1 else f"{plan.bootstrap_size}N"
    bootstrap = (
        f" The search was repeated in {plan.n_bootstrap} bootstrap resamples of size {size} for the cutoff's interval. "
        "The hazard ratio (high against low, adjusted as the scan was) was corrected for optimism by resamples of "
        "size N, and keeps the uncorrected standard error."
    )
    return (
        f"In an exploratory analysis, every cutoff leaving {100 * min_share:g}% of samples on each side was "
        "assessed by "
        f"{test}.{bootstrap * bool(plan.n_bootstrap)} {describe_families(study, 'analysis, across clocks')}"
    )
