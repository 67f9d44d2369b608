"""The linear engine's answers as table rows: contrasts, comparisons of levels, and when not to trust them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from eaastats.core.design import Design
from eaastats.core.errors import listed
from eaastats.core.estimates import NO_RESIDUAL_DF, Fields, t_fields, withheld
from eaastats.core.levels import Levels
from eaastats.core.result import JOINT
from eaastats.core.study import Part
from eaastats.numerics import Array
from eaastats.numerics.linear import LinearModel
from eaastats.numerics.sandwich import Hypothesis, Sandwich

SMALLEST_LEVEL = 3
LEAST_VISIBLE_SHARE = 0.95
CONFOUNDED = "not estimable: it cannot be told apart from the cohort or another term"
EXACT_FIT = "no test: the model fits exactly"
HIDDEN_VARIANCE = "no test: the estimate rests on a single sample or cluster"


@dataclass(frozen=True)
class Outcome:
    """Clocks x rows. `exact` marks the clocks whose residuals are only rounding error."""

    values: Array
    residuals: Array
    exact: Array


class RobustFit:
    """One design with its robust covariance, ready for any outcomes."""

    def __init__(self, part: Part, design: Design, confidence_level: float) -> None:
        self.part, self.design, self.confidence_level = part, design, confidence_level
        self.model = LinearModel(design.matrix(), part.weights)
        self.sandwich = Sandwich(self.model, part.clusters)
        self._df: dict[bytes, float] = {}

    def outcome(self, values: Array) -> Outcome:
        residuals = self.model.residuals(values)
        return Outcome(values, residuals, np.vecdot(residuals, residuals) <= 1e-22 * np.vecdot(values, values))

    def contrast(self, contrast: Array, outcome: Outcome) -> Fields:
        if not self.model.df:
            return {"note": NO_RESIDUAL_DF}
        if not self.model.estimable(contrast):
            return {"note": CONFOUNDED}
        hypothesis = Hypothesis(self.sandwich, contrast[None])
        estimate = hypothesis.estimates(outcome.values)[:, 0]
        if hypothesis.visible_share < LEAST_VISIBLE_SHARE:
            return {"estimate": estimate, "note": HIDDEN_VARIANCE}
        std_error = np.sqrt(hypothesis.covariance(outcome.residuals)[:, 0, 0])
        fields = t_fields(estimate, std_error, self._known_df(contrast, hypothesis), self.confidence_level)
        return withheld(fields, outcome.exact, EXACT_FIT, keep=("estimate",))

    def joint(self, contrasts: Array, outcome: Outcome) -> Fields:
        """The F test that all estimable combinations of `contrasts` are zero."""
        if not self.model.df:
            return {"note": NO_RESIDUAL_DF}
        testable = self.model.testable(contrasts)
        if not len(testable):
            return {"note": CONFOUNDED}
        hypothesis = Hypothesis(self.sandwich, testable)
        if hypothesis.visible_share < LEAST_VISIBLE_SHARE:
            return {"note": HIDDEN_VARIANCE}
        df = self._known_df(contrasts, hypothesis)
        if df <= 0:
            return {"note": "no test: too few independent samples for so many contrasts"}
        statistic, p_value = hypothesis.f_test(outcome.values, outcome.residuals, df)
        fields = {"statistic": statistic, "df": hypothesis.size, "df2": df, "p_value": p_value}
        return withheld(fields, outcome.exact, EXACT_FIT)

    def _known_df(self, contrasts: Array, hypothesis: Hypothesis) -> float:
        """The degrees of freedom depend on the design alone, so outcomes share them."""
        key = contrasts.tobytes()
        if key not in self._df:
            self._df[key] = hypothesis.df()
        return self._df[key]


class LevelComparison:
    """Contrasts between the levels of `groups`, whose coefficients are in `columns` of the fit's design."""

    def __init__(self, fit: RobustFit, groups: Levels, columns: Array) -> None:
        self.fit, self.groups, self.columns = fit, groups, columns
        self._rows, self._independent = groups.sizes, fit.part.independent_sizes(groups)

    def pair(self, level: int, baseline: int, outcome: Outcome, smallest: int = SMALLEST_LEVEL) -> Fields:
        fields = self.fit.contrast(self.fit.design.contrasts(self.columns[[level]], self.columns[baseline])[0], outcome)
        if "estimate" in fields and self._independent[[level, baseline]].min() < smallest:
            fields = {"estimate": fields["estimate"], "note": self._too_small(smallest)}
        names = self.groups.names
        sizes = {"n_level": self._rows[level], "n_baseline": self._rows[baseline]}
        return fields | sizes | {"level": names[level], "baseline": names[baseline]}

    def against(self, baseline: int, outcome: Outcome, smallest: int = SMALLEST_LEVEL) -> Iterator[Fields]:
        """Each level against the baseline, then all levels together."""
        usable = self._independent >= smallest
        for level in range(len(self.columns)):
            if level != baseline:
                fields = self.pair(level, baseline, outcome, smallest)
                usable[level] &= fields.get("note") is not HIDDEN_VARIANCE
                yield fields
        yield self.joint(outcome, smallest, usable) | {"baseline": self.groups.names[baseline]}

    def joint(self, outcome: Outcome, smallest: int = SMALLEST_LEVEL, usable: Array | None = None) -> Fields:
        usable = self._independent >= smallest if usable is None else usable
        if usable.sum() < 2:
            return {"level": JOINT, "note": self._too_small(smallest)}
        first, *others = self.columns[usable]
        fields = self.fit.joint(self.fit.design.contrasts(np.array(others), first), outcome)
        return {"level": JOINT, "note": left_out_note(self.groups, usable)} | fields

    def _too_small(self, smallest: int) -> str:
        units = "samples" if self.fit.part.clusters is None else "clusters"
        return f"no test: it needs {smallest} {units} in each level to keep its error rate"


def left_out_note(groups: Levels, usable: Array) -> str:
    return "" if usable.all() else f"too small to be included: {listed(groups.names[~usable])}"
