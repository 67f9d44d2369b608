"""One score against a binary outcome: its calls at a threshold, and its calibration."""

import numpy as np
from scipy import special

from eaastats.core.estimates import Estimates
from eaastats.core.fields import INTERVAL, Fields, only, t_fields
from eaastats.core.part import Part
from eaastats.numerics import Array
from eaastats.numerics.logistic import fit_logistic
from eaastats.numerics.roc import roc_curve

AT_THRESHOLD = ("sensitivity", "specificity", "precision", "f1")
CALIBRATION = ("brier", "calibration_intercept", "calibration_slope")


class Scored:
    def __init__(self, part: Part, score: Array, case: Array, confidence_level: float) -> None:
        self.part, self.score, self.case, self.confidence_level = part, score, case, confidence_level
        self.is_probability = bool(score.min() >= 0 and score.max() <= 1)

    def calls(self, limits: Array | None) -> dict[str, Fields]:
        if limits is None or np.isnan(limits).any():
            return {name: {"note": "no calls: give a threshold chosen on training data"} for name in AT_THRESHOLD}
        case, called = self.case, self.score >= limits
        # F1 rises with the share of true positives among all but the true negatives.
        overlap = self._share(case & called, case | called)
        return {
            "sensitivity": self._share(called, case),
            "specificity": self._share(~called, ~case),
            "precision": self._share(case, called),
            "f1": {key: 2 * share / (1 + share) for key, share in overlap.items()},
        }

    def _share(self, hit: Array, among: Array) -> Fields:
        if not among.any():
            return {"note": "not estimable: no sample was called a case"}
        share, n = hit[among].mean(), float(among.sum())
        if self.part.clusters is not None and 0 < share < 1:
            spread = np.square(np.bincount(self.part.clusters[among], hit[among] - share)).sum()
            n = min(n, share * (1 - share) * n**2 / max(spread, 1e-300))
        z = special.ndtri((1 + self.confidence_level) / 2)
        centre = (share * n + z * z / 2) / (n + z * z)
        reach = z * np.sqrt(n * share * (1 - share) + z * z / 4) / (n + z * z)
        return {"estimate": share, "conf_low": max(centre - reach, 0), "conf_high": min(centre + reach, 1)}

    def calibration(self) -> dict[str, Fields]:
        if not self.is_probability:
            return {name: {"note": "no calibration: the score is not a probability"} for name in CALIBRATION}
        logit = special.logit(self.score.clip(1e-9, 1 - 1e-9))
        fit = fit_logistic(np.column_stack([np.ones(len(logit)), logit]), self.case.astype(float))
        line: list[Fields] = [{"note": "not estimable: the score separates the classes completely"}] * 2
        if fit.settled.all():
            pairs = zip(fit.beta, np.sqrt(np.diag(fit.covariance(self.part.clusters))), strict=True)
            line = [only(t_fields(*pair, np.inf, self.confidence_level), *INTERVAL) for pair in pairs]
        return dict(zip(CALIBRATION, [{"estimate": np.mean((self.score - self.case) ** 2)}, *line], strict=True))

    def add_details(self, rows: Estimates) -> None:
        thresholds, false, true = roc_curve(self.score, self.case, np.ones(len(self.score)))
        rows.add(self.part, "roc", threshold=thresholds, false_positive_rate=false, sensitivity=true)
        if self.is_probability:
            edges = np.quantile(self.score, np.arange(1, 10) / 10)
            _, tenth, n = np.unique(edges.searchsorted(self.score), return_inverse=True, return_counts=True)
            predicted, observed = (np.bincount(tenth, values) / n for values in (self.score, self.case))
            rows.add(self.part, "calibration", n=n, predicted=predicted, observed=observed)
