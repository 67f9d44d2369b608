"""Findings of the ANCOVA, associations and reliability."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from eaastats.core.table import JOINT
from eaastats.report.findings.wording import Finding, Reader, Verdict, amount, differs, is_found, q_text, share


def ancova(reader: Reader) -> Iterator[Finding]:
    factor = reader.table.variable.iloc[0]
    question = f"{factor}, given cell fractions" if "adjustment" in reader.result.details else f"{factor}, by ANCOVA"
    terms = reader.rows("partial_eta2", variable=factor)
    tested = [row for row in terms if pd.notna(row.q_value)]
    if not tested:
        yield reader.nothing(question, terms)
        return
    shifts = [row for row in reader.rows("shift") if row.level != JOINT and pd.notna(row.estimate)]

    def widest(rows: list[Any]) -> str:
        row = max(rows, key=lambda row: (not reader.is_score(row), abs(row.estimate)))
        return (
            f"{row.clock}, {row.level} against {row.baseline}: "
            f"{reader.size(row, 'units' if reader.is_score(row) else 'years', True)}"
        )

    found = [row for row in tested if is_found(row)]
    headline = (
        f"the levels differ for {share(found, tested)}." if found else "no difference between the levels was shown."
    )
    if contrasts := [row for row in shifts if row.clock in {term.clock for term in found or tested}]:
        headline += f" The widest gap is {widest(contrasts)}."
    particulars = [
        f"{widest(own)}. Partial eta squared is {reader.size(term)}."
        for term in tested
        if (own := [row for row in shifts if row.clock == term.clock])
    ]
    verdicts = {row.clock: differs(row) for row in tested}
    yield Finding(question, reader.by, headline, particulars, verdicts)


def associations(reader: Reader) -> Iterator[Finding]:
    names = {"partial_r": "partial r", "r": "r", "odds_ratio": "odds ratio"}
    for variable in reader.table.variable.unique():
        question = f"Association with {variable}"
        rows = [row for measure in names for row in reader.rows(measure, variable=variable)]
        tested = [row for row in rows if pd.notna(row.q_value)]
        if not tested:
            yield reader.nothing(question, rows)
            continue

        def sentence(row: Any) -> str:
            unit = (
                f"for {row.level} per {'SD' if reader.is_score(row) else reader.result.unit}"
                if row.measure == "odds_ratio"
                else ""
            )
            return f"{row.clock}: {names[row.measure]} {reader.size(row, unit)}."

        found = [row for row in tested if is_found(row)]
        headline = f"found for {share(found, tested)}." if found else "none was shown."
        headline += f" The strongest is {sentence(max(tested, key=lambda row: abs(row.statistic)))}"
        verdicts = {
            row.clock: Verdict(f"{names[row.measure]} {amount(row.estimate)}, {q_text(row)}", is_found(row))
            for row in tested
        }
        yield Finding(question, reader.by, headline, [sentence(row) for row in tested], verdicts)


def reliability(reader: Reader) -> Iterator[Finding]:
    measured = sorted(reader.estimated("icc_acceleration"), key=lambda row: row.estimate)
    if not measured:
        yield reader.nothing("Reliability", reader.rows("icc_acceleration"))
        return
    lines = [f"{reader.size(row._replace(q_value=None))} for {row.clock}" for row in measured]
    span = lines[0] if len(lines) == 1 else f"from {lines[0]} to {lines[-1]}"
    headline = (
        f"among {measured[0].n_level:,.0f} subjects with repeated samples, the intraclass correlation of "
        f"acceleration is {span}."
    )
    verdicts = {row.clock: Verdict(f"ICC {amount(row.estimate)}") for row in measured}
    yield Finding("Reliability", reader.by, headline, [f"{line}." for line in lines], verdicts)


def classification(reader: Reader) -> Iterator[Finding]:
    areas = sorted(reader.estimated("auc"), key=lambda row: -row.estimate)
    if not areas:
        yield reader.nothing("Classification", reader.rows("auc"))
        return
    lines = [f"{row.clock} has an AUC of {reader.size(row)}." for row in areas]
    best = areas[0].clock
    names = ("sensitivity", "specificity")
    calls = [f"{name} {reader.size(row)}" for name in names for row in reader.estimated(name, clock=best)]
    headline = f"{lines[0]} At its threshold: {' and '.join(calls)}." if calls else lines[0]
    verdicts = {row.clock: Verdict(f"AUC {amount(row.estimate)}", is_found(row)) for row in areas}
    yield Finding("Classification", reader.by, headline, lines[1:], verdicts)
