"""Quick versions of the calibration study. The bands are wide because the runs are few."""

import pytest
from calibration import cells, groups, rates, sites, survival

RECIPES = {
    f"{recipe.topic}: {recipe.name}": recipe for module in (groups, survival, cells, sites) for recipe in module.RECIPES
}


@pytest.mark.parametrize(
    "name",
    [
        "bias: age gap 20, curved clock",
        "bias: age gap 10, skewed errors",
        "bias: groups confounded with cohorts",
        "bias: repeated samples",
        "bias: 23 against 369, twice the SD",
        "bias: confounded with another grouping",
        "stability: ages and noise differ, small cohorts",
        "cutoff: confounded by age, n = 70",
        "cutoff: curved hazard, n = 200",
        "ancova: subtypes differ in age",
        "ancova: empty cells",
        "association: illness rises with age",
        "sites: repeated subjects",
        "cox: age and eight cohorts",
    ],
)
def test_defaults_keep_their_error_rate(name):
    assert rates(RECIPES[name], 500, methods=["default"]).rejected.between(2, 9).all()


@pytest.mark.parametrize(
    ("name", "measure", "least"),
    [
        ("bias: age gap 10", "shift", 80),
        ("ancova: subtypes differ in age", "partial_eta2", 40),
        ("stability: ages differ", "intercept", 90),
        ("cutoff: noise, n = 200", "smallest p", 22),
    ],
)
def test_the_papers_tests_do_not(name, measure, least):
    assert rates(RECIPES[name], 200, methods=["paper"]).rejected["paper", measure] > least


def test_enrichment_allows_for_genes_rich_in_sites():
    rejected = rates(RECIPES["enrichment: sets of genes rich in sites"], 400).rejected
    assert rejected["default"].item() <= 7.5 < 50 < rejected["plain"].item()
