"""Whether a difference between groups is more than a difference in cell composition."""

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from eaastats.analysis.association import correlation_fields
from eaastats.analysis.eaa import ACCELERATIONS, accelerations, describe_acceleration
from eaastats.analysis.fit import Fit, LevelComparison, RobustFit
from eaastats.analysis.groups import UNADJUSTED, Grouping, describe_levels, read_groupings
from eaastats.core.columns import numbers
from eaastats.core.design import Design
from eaastats.core.errors import listed
from eaastats.core.estimates import Estimates
from eaastats.core.fields import Fields
from eaastats.core.kinds import Kinds
from eaastats.core.levels import Levels, Variable
from eaastats.core.methods import describe_adjustment, describe_errors, describe_families
from eaastats.core.options import Column, Columns, check_choice, check_resampling, refuse_unused
from eaastats.core.part import Part
from eaastats.core.result import Result
from eaastats.core.study import Study
from eaastats.core.table import JOINT
from eaastats.numerics import Array

FRACTIONS = "fractions"
MOST_LEVELS_TESTED = 30
INTERVAL = ("estimate", "std_error", "conf_low", "conf_high")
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
    robust, sampling = method == "adjusted", {"subject": subject, "cluster": cluster, "weights": weights}
    if not robust:
        refuse_unused(
            method, sampling | {"age_adjustment": age_adjustment == "linear", "acceleration": acceleration == "gam"}
        )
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
    (grouping,), cells = read_groupings(study, [factor], baseline), study.resolve(fractions)
    adjusted = describe_adjustment(study, *[f"the cell fractions ({listed(cells, 20)})"] * bool(cells))
    study.covariates |= {name: numbers(data, name) for name in cells}
    rows, drop_alone = Estimates(study, CAPTIONS), [grouping.levels] if robust else None
    for part in study.parts({grouping.name: grouping.levels}, drop_alone=drop_alone):
        if problem := grouping.problem(part):
            rows.add_blank(part, ["partial_eta2", "shift"], problem, variable=grouping.name, level=JOINT)
        else:
            describe_levels(rows, part, "unadjusted", grouping)
            _Analysis(rows, part, grouping, cells, robust, confidence_level).run(accelerations(part, acceleration))
    tests = (
        f"robust F tests with the Hotelling correction. {describe_errors(study)}" if robust else "classical F tests."
    )
    methods = (
        f"{describe_acceleration(acceleration)} It was regressed on {grouping.name}, {adjusted}. Each term was "
        f"assessed against the model without it (Type II), the fractions as one block, by {tests} "
        f"{describe_families(study, 'term and measure, across clocks and pairs of levels')}"
    )
    return rows.result("ancova", "ANCOVA", methods, confidence_level)


class _Model:
    """A fit of named terms to one set of outcomes."""

    def __init__(
        self, part: Part, terms: Mapping[Column, Variable], eaa: Array, robust: bool, confidence_level: float
    ) -> None:
        design = Design(len(part.rows))
        self.terms, self.robust = terms, robust
        self.columns = {name: design.add(term) for name, term in terms.items()}
        self.fit = (RobustFit if robust else Fit)(part, design, confidence_level)
        self.outcome = self.fit.outcome(eaa)

    def comparison(self, name: Column, levels: Levels) -> LevelComparison:
        # The paper's tests take levels of any size.
        unguarded = {} if self.robust else {"smallest": 1, "means": False}
        return LevelComparison(self.fit, levels, self.columns[name], self.outcome, **unguarded)  # type: ignore[arg-type]

    def test(self, name: Column, main: bool = False) -> Fields:
        term, columns, fit = self.terms[name], self.columns[name], self.fit
        contrasts = (
            fit.design.contrasts(columns[1:], columns[0]) if isinstance(term, Levels) else fit.design.contrasts(columns)
        )
        if not isinstance(term, Levels):
            fields = fit.joint(contrasts, self.outcome)
        elif len(columns) == 1:
            fields = {"note": "not estimable: it has one level"}
        elif self.robust and not main and len(columns) > MOST_LEVELS_TESTED:
            fields = {"note": f"no test: an adjustment of over {MOST_LEVELS_TESTED} levels is not tested"}
        else:
            fields = self.comparison(name, term).joint()
        if fit.model.df and len(fit.model.testable(contrasts)):
            explained = fit.explained(contrasts, self.outcome)
            fields["estimate"] = explained / (explained + fit.rss(self.outcome))
        return fields | {"level": JOINT}

    def means(self, name: Column) -> Iterator[Fields]:
        typical, columns = (
            np.average(self.fit.design.matrix(), axis=0, weights=self.fit.part.weights),
            self.columns[name],
        )
        for column in columns:
            typical[columns] = columns == column
            yield _only(self.fit.contrast(typical, self.outcome), *INTERVAL)

    def coefficients(self, name: Column) -> Iterator[Fields]:
        for contrast in self.fit.design.contrasts(self.columns[name]):
            yield _only(self.fit.contrast(contrast, self.outcome), *INTERVAL, "statistic", "p_value")


class _Analysis:
    def __init__(
        self,
        rows: Estimates,
        part: Part,
        grouping: Grouping,
        cells: list[Column],
        robust: bool,
        confidence_level: float,
    ) -> None:
        self.rows, self.part, self.cells, self.robust, self.confidence_level = (
            rows,
            part,
            cells,
            robust,
            confidence_level,
        )
        self.factor, (self.levels, baseline) = grouping.name, grouping.in_part(part)
        by_size = sorted(range(len(self.levels.names)), key=lambda code: (code != baseline, -self.levels.sizes[code]))
        self.pairs = [(level, base) for base, level in combinations(by_size, 2)]

    def model(self, terms: Mapping[Column, Variable], eaa: Array) -> _Model:
        return _Model(self.part, terms, eaa, self.robust, self.confidence_level)

    def run(self, eaa: Array) -> None:
        part, rows, others = self.part, self.rows, self.part.terms()
        kept = {name: others.pop(name) for name in self.cells if name in others}
        block: dict[Column, Variable] = {FRACTIONS: np.column_stack(as_arrays(kept))} if kept else {}
        full = self.model({self.factor: self.levels} | block | _apart_from(others, self.factor), eaa)
        effects = self._effects(full, "with fractions" if kept else "without fractions")
        rows.add(part, variable=self.factor, measure="partial_eta2", **effects[0])
        for name in list(full.terms)[1:]:
            rows.add(part, variable=name, measure="partial_eta2", **full.test(name))
        for fields in effects[1:]:
            rows.add(part, variable=self.factor, measure="shift", **fields)
        if kept:
            before = self._effects(
                self.model({name: term for name, term in full.terms.items() if name != FRACTIONS}, eaa),
                "without fractions",
            )
            for without, adjusted in zip(before, effects, strict=True):
                sides = {
                    f"{key}_{side}": fields.get(key, np.nan)
                    for side, fields in (("without", without), ("with", adjusted))
                    for key in ("estimate", "std_error", "p_value")
                }
                rows.add(part, "adjustment", level=adjusted["level"], baseline=adjusted.get("baseline"), **sides)
            self._describe_fractions(eaa, list(kept), full, self.model(block, eaa))

    def _effects(self, model: _Model, label: str) -> list[Fields]:
        """The factor's test, then its contrasts."""
        for level, size, fields in zip(self.levels.names, self.levels.sizes, model.means(self.factor), strict=True):
            self.rows.add(self.part, "means", model=label, level=level, n=size, **fields)
        comparison = model.comparison(self.factor, self.levels)
        return [model.test(self.factor, main=True), *(comparison.pair(*pair) for pair in self.pairs)]

    def _describe_fractions(self, eaa: Array, kept: list[Column], full: _Model, alone: _Model) -> None:
        part, rows = self.part, self.rows
        for name, values in zip(
            self.cells, as_arrays({name: part.study.covariates[name][part.rows] for name in self.cells}), strict=True
        ):
            rows.add(
                part,
                "correlations",
                fraction=name,
                **_only(
                    correlation_fields(eaa, values, self.confidence_level),
                    "estimate",
                    "conf_low",
                    "conf_high",
                    "p_value",
                ),
            )
            for level, mean in zip(
                self.levels.names, np.bincount(self.levels.codes, values) / self.levels.sizes, strict=True
            ):
                rows.add(part, "composition", level=level, fraction=name, mean=mean)
        r2 = alone.test(FRACTIONS).get("estimate", np.nan)
        for name, adjusted, plain in zip(
            kept, full.coefficients(FRACTIONS), alone.coefficients(FRACTIONS), strict=True
        ):
            rows.add(part, "fraction_terms", fraction=name, **adjusted)
            rows.add(part, "fractions_only", fraction=name, **plain, r2=r2)


def as_arrays(variables: Mapping[Column, Variable]) -> list[Array]:
    return [values for values in variables.values() if not isinstance(values, Levels)]


def _apart_from(terms: Mapping[Column, Variable], factor: Column) -> dict[Column, Variable]:
    """An adjustment that has the name of the factor or of the block stays in the model, under another."""
    return {f"{name} (adjustment)" if name in (factor, FRACTIONS) else name: term for name, term in terms.items()}


def _only(fields: Fields, *keys: str) -> Fields:
    return {key: fields.get(key, np.nan) for key in keys}
