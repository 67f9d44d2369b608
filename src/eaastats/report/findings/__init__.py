"""Results in plain words, each with its size, interval and q-value."""

from collections.abc import Callable, Iterator

from eaastats.core.result import Result
from eaastats.report.findings import fidelity, groups, relations, sites, survival
from eaastats.report.findings.wording import Finding, Reader

WRITERS: dict[str, Callable[[Reader], Iterator[Finding]]] = {
    "accuracy": fidelity.accuracy,
    "reference_stability": fidelity.stability,
    "bias_test": groups.bias,
    "ancova": relations.ancova,
    "associate": relations.associations,
    "reliability": relations.reliability,
    "classification": relations.classification,
    "site_tests": sites.site_tests,
    "attribution": sites.attribution,
    "age_signal": sites.age_signal,
    **dict.fromkeys(["gene_set_enrichment", "region_enrichment", "cell_type_enrichment"], sites.enrichment),
    "cox": survival.cox,
    "cutoff_scan": survival.cutoffs,
}


def findings_of(result: Result) -> Iterator[Finding]:
    if result.name in WRITERS:
        table = result.table[result.table.n > 0] if result.table.n.any() else result.table
        for by, rows in table.groupby("by", sort=False) if "by" in table else [(None, table)]:
            yield from WRITERS[result.name](Reader(result, by, rows))
