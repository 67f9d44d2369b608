"""Findings about sites and the sets that they belong to."""

from collections.abc import Iterator

import pandas as pd

from eaastats.core.errors import listed
from eaastats.report.findings.wording import FALSE_DISCOVERY_RATE, Finding, Reader, amount, q_text

LISTED = 10


def site_tests(reader: Reader) -> Iterator[Finding]:
    table, summary = reader.table, reader.detail("summary").iloc[0]
    headline = f"{_found(table)} sites have q < 0.05. Genomic inflation is {summary.inflation:.2f}."
    leading = table.nsmallest(LISTED, "p_value").itertuples()
    particulars = [f"{row.site}: {reader.size(row) if pd.notna(row.estimate) else q_text(row)}." for row in leading]
    yield Finding(f"Sites against {table.variable.iloc[0]}", None, headline, particulars)


def attribution(reader: Reader) -> Iterator[Finding]:
    for total in reader.rows("shift"):
        question = f"Shift of {total.level} against {total.baseline}"
        parts = reader.rows("contribution", level=total.level)[:LISTED]
        if pd.isna(total.estimate):
            yield reader.nothing(question, [total])
            continue
        leading = (
            f"{listed(row.site for row in parts[:5])}, which together give "
            f"{amount(sum(row.estimate for row in parts[:5]), signed=True)}"
        )
        headline = (
            f"{reader.size(total, signed=True)} on the clock's linear scale. The largest parts come from {leading}."
        )
        yield Finding(question, None, headline, [f"{row.site}: {reader.size(row, signed=True)}." for row in parts])


def age_signal(reader: Reader) -> Iterator[Finding]:
    strength = reader.detail("tissues").set_index("tissue").mean_abs_r
    for (level, baseline), rows in reader.table[reader.table.measure == "slope"].groupby(
        ["level", "baseline"], sort=False
    ):
        if level in strength:
            headline = (
                f"the sites' mean absolute correlation with age is {strength[level]:.2f}, against "
                f"{strength[baseline]:.2f} in {baseline}. "
            )
            yield Finding("Age signal", level, f"{headline}The slope differs at {_found(rows)} sites (q < 0.05).")


def enrichment(reader: Reader) -> Iterator[Finding]:
    table = reader.table.dropna(subset="p_value")
    for subset, rows in table.groupby("variable", sort=False) if "variable" in table else [(None, table)]:
        lines = [f"{row.set}: {reader.size(row, 'fold')}." for row in rows.head(LISTED).itertuples()]
        yield Finding(reader.result.title, subset, f"{_found(rows)} have q < 0.05. The first is {lines[0]}", lines)


def _found(rows: pd.DataFrame) -> str:
    return f"{(rows.q_value < FALSE_DISCOVERY_RATE).sum():,} of {rows.q_value.count():,}"
