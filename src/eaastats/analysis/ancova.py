"""Whether a difference between groups is more than a difference in cell composition."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from eaastats.analysis.correlation import correlation_fields
from eaastats.analysis.eaa import ACCELERATIONS, accelerations, describe_acceleration
from eaastats.analysis.groups import UNADJUSTED, Grouping, describe_levels, read_groupings
from eaastats.analysis.terms_model import TermsModel
from eaastats.core.columns import numbers
from eaastats.core.errors import listed
from eaastats.core.estimates import Estimates
from eaastats.core.fields import Fields, only
from eaastats.core.kinds import Kinds
from eaastats.core.levels import Variable
from eaastats.core.methods import describe_adjustment, describe_errors, describe_families
from eaastats.core.options import Column, Columns, check_choice, check_resampling, refuse_unused
from eaastats.core.part import Part
from eaastats.core.result import Result
from eaastats.core.study import Study
from eaastats.core.table import JOINT
from eaastats.numerics import Array

FRACTIONS = "fractions"
CAPTIONS = {
    "adjustment": "The factor's effect without and with the cell fractions, on the same samples. For level (all) the "
    "estimate is partial eta squared",
    "means": "Mean acceleration of each level, with the other terms at their means",
    "unadjusted": UNADJUSTED,
    "composition": "Mean cell fractions of each level",
    "correlations": "Correlation of each cell fraction with acceleration",
    "fraction_terms": "Coefficients of the cell fractions. Where one was dropped, each replaces that cell type",
    "fractions_only": "Acceleration on the cell fractions alone",
}


def ancova(
    data: pd.DataFrame,
    clocks: Columns,
    *,
    factor: Column,
    fractions: Columns = (),
    baseline: Mapping[Column, object] | None = None,
    method: str = "adjusted",
    age: Column = "age",
    by: Column = None,
    covariates: Columns = (),
    categorical: Columns = (),
    cohort: Column = None,
    subject: Column = None,
    cluster: Column = None,
    weights: Column = None,
    age_adjustment: str | None = "spline",
    acceleration: str = "residual",
    kinds: Kinds = None,
    confidence_level: float = 0.95,
) -> Result:
    """Test a factor, such as tumour subtype, after adjusting for cell fractions and age.

    ``partial_eta2`` has a row for each term with its Type II test; the fractions are one term, ``"fractions"``.
    ``shift`` has a row for each pair of the factor's levels. Fractions that sum to one lose their largest.

    Parameters
    ----------
    method : {"adjusted", "anova"}
        ``"anova"`` is the breast paper's model: predicted minus chronological age, no age term, classical F tests.

    Examples
    --------
    >>> import eaastats as ea
    >>> result = ancova(ea.datasets.example(), "ClockA", factor="subtype", fractions=["Epi", "Fib", "IC"])
    >>> result.table.variable[result.table.measure == "partial_eta2"].tolist()
    ['subtype', 'fractions', 'age']
    """
    check_choice("method", method, ["adjusted", "anova"])
    check_choice("acceleration", acceleration, ACCELERATIONS)
    check_resampling(confidence_level)
    robust = method == "adjusted"
    sampling = {"subject": subject, "cluster": cluster, "weights": weights}
    if not robust:
        chosen = {"age_adjustment": age_adjustment == "linear", "acceleration": acceleration == "gam"}
        refuse_unused(method, sampling | chosen)
        age_adjustment, acceleration = None, "difference"
    study = Study(
        data,
        clocks,
        age=age,
        by=by,
        covariates=covariates,
        categorical=categorical,
        cohort=cohort,
        age_adjustment=age_adjustment,
        kinds=kinds,
        **sampling,
    )
    (grouping,) = read_groupings(study, [factor], baseline)
    cells = {name: numbers(data, name) for name in study.resolve(fractions)}
    adjusted = describe_adjustment(study, f"the cell fractions ({listed(cells, 20)})" if cells else "")
    study.covariates |= cells
    rows = Estimates(study, CAPTIONS)
    drop_alone = [grouping.levels] if robust else None
    for part in study.parts({grouping.name: grouping.levels}, drop_alone=drop_alone):
        if problem := grouping.problem(part):
            rows.add_blank(part, ["partial_eta2", "shift"], problem, variable=grouping.name, level=JOINT)
        else:
            describe_levels(rows, part, "unadjusted", grouping)
            eaa = accelerations(part, acceleration)
            fit = partial(TermsModel, part, eaa=eaa, robust=robust, confidence_level=confidence_level)
            _Analysis(rows, part, grouping, fit).run({name: values[part.rows] for name, values in cells.items()})
    tests = (
        f"robust F tests with the Hotelling correction. {describe_errors(study)}" if robust else "classical F tests."
    )
    methods = (
        f"{describe_acceleration(acceleration)} It was regressed on {grouping.name}, {adjusted}. Each term was "
        f"assessed against the model without it (Type II), the fractions as one block, by {tests} "
        f"{describe_families(study, 'term and measure, across clocks and pairs of levels')}"
    )
    return rows.result("ancova", "ANCOVA", methods, confidence_level)


class _Analysis:
    """One part's models: with the fractions, without them, and of the fractions alone."""

    def __init__(self, rows: Estimates, part: Part, grouping: Grouping, fit: Callable[..., TermsModel]) -> None:
        self.add, self.part, self.fit = partial(rows.add, part), part, fit
        self.factor = grouping.name
        self.levels, baseline = grouping.in_part(part)
        by_size = sorted(range(len(self.levels.names)), key=lambda code: (code != baseline, -self.levels.sizes[code]))
        self.pairs = [(level, base) for base, level in combinations(by_size, 2)]

    def run(self, fractions: Mapping[Column, Array]) -> None:
        others = self.part.terms()
        kept = {name: values for name, values in fractions.items() if others.pop(name, None) is not None}
        block = {FRACTIONS: np.column_stack(list(kept.values()))} if kept else {}
        factor = {self.factor: self.levels}
        others = _apart_from(others, self.factor)
        full = self.fit({**factor, **block, **others})
        test, *shifts = effects = self._effects(full, "with fractions" if kept else "without fractions")
        self.add(variable=self.factor, measure="partial_eta2", **test)
        for name in [*block, *others]:
            self.add(variable=name, measure="partial_eta2", **full.test(name))
        for fields in shifts:
            self.add(variable=self.factor, measure="shift", **fields)
        if kept:
            before = self._effects(self.fit({**factor, **others}), "without fractions")
            for without, adjusted in zip(before, effects, strict=True):
                sides = _side(without, "without") | _side(adjusted, "with")
                self.add("adjustment", level=adjusted["level"], baseline=adjusted.get("baseline"), **sides)
            self._describe_composition(fractions, full)
            self._describe_terms(list(kept), full, self.fit(block))

    def _effects(self, model: TermsModel, label: str) -> list[Fields]:
        """The factor's test, then its contrasts."""
        for level, size, fields in zip(self.levels.names, self.levels.sizes, model.means(self.factor), strict=True):
            self.add("means", model=label, level=level, n=size, **fields)
        comparison = model.comparison(self.factor, self.levels)
        return [model.test(self.factor, main=True), *(comparison.pair(*pair) for pair in self.pairs)]

    def _describe_composition(self, fractions: Mapping[Column, Array], model: TermsModel) -> None:
        for name, values in fractions.items():
            r = correlation_fields(model.outcome.values, values, model.fit.confidence_level)
            self.add("correlations", fraction=name, **only(r, "estimate", "conf_low", "conf_high", "p_value"))
            means = np.bincount(self.levels.codes, values) / self.levels.sizes
            for level, mean in zip(self.levels.names, means, strict=True):
                self.add("composition", level=level, fraction=name, mean=mean)

    def _describe_terms(self, names: list[Column], full: TermsModel, alone: TermsModel) -> None:
        r2 = alone.test(FRACTIONS).get("estimate", np.nan)
        for name, adjusted, plain in zip(
            names, full.coefficients(FRACTIONS), alone.coefficients(FRACTIONS), strict=True
        ):
            self.add("fraction_terms", fraction=name, **adjusted)
            self.add("fractions_only", fraction=name, **plain, r2=r2)


def _side(fields: Fields, side: str) -> Fields:
    return {f"{key}_{side}": value for key, value in only(fields, "estimate", "std_error", "p_value").items()}


def _apart_from(terms: Mapping[Column, Variable], factor: Column) -> dict[Column, Variable]:
    """An adjustment that has the name of the factor or of the block stays in the model, under another."""
    return {f"{name} (adjustment)" if name in (factor, FRACTIONS) else name: term for name, term in terms.items()}
