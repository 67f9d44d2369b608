"""Recipes for the ANCOVA and for associations."""

from functools import partial

import numpy as np
from scipy.special import expit

import eaastats as ea
from calibration import Recipe, truncated_ages, with_clocks

FRACTIONS = ["epi", "fib", "ic"]


def subtypes(rng, count, noise=0, ages_differ=False):
    """Subtypes differ in composition, and acceleration depends on composition alone."""
    subtype = np.repeat([0, 1, 2], (256, 82, 362))
    cells = rng.gamma(np.array([[6, 3, 1], [5.5, 2.5, 2], [5, 1.5, 3.5]])[subtype])
    cells /= cells.sum(axis=1, keepdims=True)
    age = truncated_ages(rng, np.array([60, 55, 53])[subtype] if ages_differ else np.full(700, 56), 12)
    clocks = age + 30 * cells[:, 1] - 0.7 * (age - 56) * ages_differ + rng.normal(0, 15, (count, 700))
    seen = (cells + noise * rng.normal(size=cells.shape)).clip(0)
    return with_clocks(clocks, age=age, group=subtype, **dict(zip(FRACTIONS, seen.T / seen.sum(axis=1), strict=True)))


def empty_cells(rng, count):
    group, cohort = np.repeat(
        [(a, b) for a in range(3) for b in range(3) if (a, b) not in [(0, 0), (1, 2)]], 30, axis=0
    ).T
    age = truncated_ages(rng, 56, 12, len(group))
    return with_clocks(
        age - 14 + 5 * cohort + rng.normal(0, 15, (count, len(age))), age=age, group=group, cohort=cohort
    )


def health(rng, count, effect=0):
    age, own = truncated_ages(rng, 45, 12, 200), rng.normal(size=(count, 200))
    ill = rng.random(200) < expit(-1.5 + 0.06 * (age - 45) + effect * own[0])
    return with_clocks(41 + 0.6 * (age - 41) + 5 * own, age=age, ill=ill, marker=rng.gamma(2, age / 10))


def ancova(data, clocks, rng, **options):
    table = ea.ancova(data, clocks, factor="group", **options).table
    return table[(table.measure == "partial_eta2") & (table.variable == "group")]


def association(data, clocks, rng, variable="ill", **options):
    return ea.associate(data, clocks, variables=variable, **options).table


def _ancova_recipe(name, simulate, kind="null", **options):
    return Recipe(
        "ancova",
        name,
        simulate,
        {"default": partial(ancova, **options), "paper": partial(ancova, method="anova", **options)},
        kind,
    )


def _association_recipe(name, simulate, kind="null", **options):
    methods = {
        "default": partial(association, **options),
        "paper": partial(association, method="pearson", acceleration="difference", **options),
    }
    return Recipe("association", name, simulate, methods, kind, clocks_per_table=10 if kind == "null" else 1)


RECIPES = [
    _ancova_recipe("exact fractions", subtypes, fractions=FRACTIONS),
    _ancova_recipe("subtypes differ in age", partial(subtypes, ages_differ=True), fractions=FRACTIONS),
    _ancova_recipe("empty cells", empty_cells, cohort="cohort"),
    *(
        _ancova_recipe(f"fractions with an error of SD {sd}", partial(subtypes, noise=sd), "limit", fractions=FRACTIONS)
        for sd in (0.05, 0.1)
    ),
    _association_recipe("illness rises with age", health),
    _association_recipe("a skewed marker rises with age", health, variable="marker"),
    _association_recipe("odds ratio 1.65", partial(health, effect=0.5), "power"),
]
