"""A linear model of named terms, each of which can be tested against the model without it."""

from collections.abc import Iterator, Mapping

import numpy as np

from eaastats.analysis.fit import SMALLEST_LEVEL, Fit, LevelComparison, RobustFit
from eaastats.core.design import Design
from eaastats.core.fields import INTERVAL, Fields, only
from eaastats.core.levels import Levels, Variable
from eaastats.core.options import Column
from eaastats.core.part import Part
from eaastats.core.table import JOINT
from eaastats.numerics import Array

MOST_LEVELS_TESTED = 30


class TermsModel:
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
        smallest = SMALLEST_LEVEL if self.robust else 1
        return LevelComparison(self.fit, levels, self.columns[name], self.outcome, smallest, means=self.robust)

    def test(self, name: Column, main: bool = False) -> Fields:
        term, columns, fit = self.terms[name], self.columns[name], self.fit
        contrasts = fit.design.term_contrasts(term, columns)
        if not isinstance(term, Levels):
            fields = fit.joint(contrasts, self.outcome)
        elif len(columns) == 1:
            fields = {"note": "not estimable: it has one level"}
        elif self.robust and not main and len(columns) > MOST_LEVELS_TESTED:
            fields = {"note": f"no test: an adjustment of over {MOST_LEVELS_TESTED} levels is not tested"}
        else:
            fields = self.comparison(name, term).joint()
        if fit.model.df and len(testable := fit.model.testable(contrasts)):
            explained = fit.explained(testable, self.outcome)
            fields["estimate"] = explained / (explained + fit.rss(self.outcome))
        return fields | {"level": JOINT}

    def means(self, name: Column) -> Iterator[Fields]:
        typical = np.average(self.fit.design.matrix(), axis=0, weights=self.fit.part.weights)
        columns = self.columns[name]
        for column in columns:
            typical[columns] = columns == column
            yield only(self.fit.contrast(typical, self.outcome), *INTERVAL)

    def coefficients(self, name: Column) -> Iterator[Fields]:
        for contrast in self.fit.design.contrasts(self.columns[name]):
            yield only(self.fit.contrast(contrast, self.outcome), *INTERVAL, "statistic", "p_value")
