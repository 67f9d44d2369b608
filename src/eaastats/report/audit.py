"""Every analysis that a table's columns allow, in one call."""

import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pandas as pd

from eaastats.analysis.acceleration import ACCELERATIONS, age_acceleration
from eaastats.analysis.accuracy import accuracy
from eaastats.analysis.ancova import ancova
from eaastats.analysis.association import associate
from eaastats.analysis.bias import bias_test
from eaastats.analysis.comparison import compare_clocks
from eaastats.analysis.obesity import obesity
from eaastats.analysis.reliability import reliability
from eaastats.analysis.stability import reference_stability
from eaastats.core.columns import resolve
from eaastats.core.errors import DataWarning, InputError, listed
from eaastats.core.kinds import Kinds, find_clocks, stated_kinds
from eaastats.core.levels import Selection
from eaastats.core.options import Column, Columns, Seed, as_list, check_choice, check_resampling
from eaastats.core.study import Study, describe_reading
from eaastats.report.supplement import Supplement
from eaastats.report.table import Table
from eaastats.survival.cox import cox
from eaastats.survival.cutoffs import cutoff_scan

ADJUSTMENTS = ("covariates", "cohort", "subject", "cluster", "weights", "margin", "age_adjustment")


def audit(
    data: pd.DataFrame,
    clocks: Columns = None,
    *,
    age: Column = "age",
    groups: Columns = (),
    bmi: Column = None,
    baseline: Mapping[Column, object] | None = None,
    margin: float | None = None,
    against: Column = None,
    reference: Selection | None = None,
    factor: Column = None,
    fractions: Columns = (),
    variables: Columns = (),
    time: Column = None,
    event: Column = None,
    event_value: Any = None,
    per: float = 5,
    min_share: float = 0.2,
    procedure: str = "default",
    by: Column = None,
    covariates: Columns = (),
    categorical: Columns = (),
    cohort: Column = None,
    subject: Column = None,
    cluster: Column = None,
    weights: Column = None,
    age_adjustment: str | None = "spline",
    acceleration: str | None = None,
    kinds: Kinds = None,
    confidence_level: float = 0.95,
    n_resamples: int = 9999,
    n_bootstrap: int = 200,
    rng: Seed = 0,
) -> Supplement:
    """Run every analysis that the named columns allow, and return them as a supplement.

    Accuracy is always measured. `groups` or `bmi` adds the bias tests, `cohort` the stability test, `factor` or
    `fractions` the ANCOVA (by default of the first grouping), `variables` the associations, a `subject` with repeated
    samples the reliability, and `time` with `event` the Cox models and the cutoff scan. The other
    keywords go to the analyses that take them.

    Parameters
    ----------
    clocks : column or columns, optional
        Default: those that `find_clocks` finds.
    bmi : column, optional
        Adds obesity to the groups.
    reference : mask or dict, optional
        The rows for the stability test, on which the per-sample acceleration is also fitted.
    acceleration : {"residual", "difference", "gam"}, optional
        Default: ``"residual"``, or ``"difference"`` under the paper's procedure.
    procedure : {"default", "paper"}
        ``"paper"`` runs the breast paper's tests, which adjust for nothing; the supplement says so.

    Examples
    --------
    >>> import eaastats as ea
    >>> supplement = audit(ea.datasets.example(), groups="ancestry", by="tissue")
    >>> list(supplement.results)
    ['accuracy', 'compare_clocks', 'bias_test']
    """
    options = dict(locals())
    check_choice("procedure", procedure, ["default", "paper"])
    check_choice("acceleration", acceleration, [*ACCELERATIONS, None])
    check_resampling(confidence_level, n_resamples, n_bootstrap)
    if (time is None) != (event is None):
        raise InputError("Survival needs both time and event.")
    return _Audit(options.pop("data"), options).run()


class _Audit:
    def __init__(self, data: pd.DataFrame, options: dict[str, Any]) -> None:
        self.paper = options["procedure"] == "paper"
        options["acceleration"] = options["acceleration"] or ("difference" if self.paper else "residual")
        options["groups"] = [resolve(data, name) for name in as_list(options["groups"])]
        if options["bmi"] is not None:
            name = "obesity" if "obesity" not in data else f"obesity from {options['bmi']}"
            data = data.assign(**{name: obesity(data[resolve(data, options["bmi"])]).array})
            options["groups"].append(name)
        if not as_list(options["clocks"]):
            found = _unaided(data, options)
            options["clocks"], options["kinds"] = list(found), found | stated_kinds(data, list(found), options["kinds"])
        self.data, self.options = data, options
        self.study = self.call(Study)
        options["clocks"], options["kinds"] = list(self.study.values), self.study.kinds
        compared = self.study.resolve([*options["groups"], *as_list(options["factor"]), *as_list(options["variables"])])
        for name in set(self.study.resolve(options["baseline"])) - set(compared):
            raise InputError(f"baseline names {name!r}, which is not among the groups, the factor or the variables.")
        if as_list(options["fractions"]) and options["factor"] is None:
            if not options["groups"]:
                raise InputError("Cell fractions adjust a comparison of groups; name it with factor.")
            options["factor"] = options["groups"][0]
        self.supplement = Supplement(title="Audit of epigenetic clocks")

    def call(self, function: Callable[..., Any], without: Iterable[str] = (), **own: Any) -> Any:
        """Call `function` with those of the audit's options that it takes."""
        taken = inspect.signature(function).parameters.keys() - set(without)
        return function(self.data, **{key: value for key, value in self.options.items() if key in taken} | own)

    def add(self, function: Callable[..., Any], paper_method: str | None = None, **own: Any) -> None:
        if self.paper and paper_method:
            self.supplement.add(self.call(function, ADJUSTMENTS, method=paper_method, **own))
        else:
            self.supplement.add(self.call(function, **own))

    def run(self) -> Supplement:
        options, supplement = self.options, self.supplement
        supplement.about = [f"{len(self.data):,} samples.", *describe_reading(self.study)]
        if self.paper:
            unused = [key for key in ADJUSTMENTS[:-1] if as_list(options[key])]
            ignoring = f", and so the tests of groups make no use of {listed(unused)}" if unused else ""
            supplement.about.append(f"These are the breast paper's tests, which adjust for nothing{ignoring}.")
        self.add(accuracy)
        ages = [name for name, kind in self.study.kinds.items() if kind == "age"]
        if len(ages) > 1:
            self.add(compare_clocks, "mannwhitney", clocks=ages)
        if options["groups"]:
            self.add(bias_test, "mannwhitney", baseline=self._baselines(options["groups"]))
        if options["cohort"] is not None:
            self.add(reference_stability, "anova", cohort=options["cohort"])
        if options["factor"] is not None:
            self.add(ancova, "anova", baseline=self._baselines([options["factor"]]))
        if as_list(options["variables"]):
            self.add(associate, "pearson", baseline=self._baselines(options["variables"]))
        if self._has_replicates():
            self.add(reliability)
        if options["time"] is not None:
            self._add_survival()
        self._add_samples()
        return supplement

    def _baselines(self, columns: Columns) -> dict[Column, object]:
        own = self.study.resolve(columns)
        return {
            name: level for name, level in (self.options["baseline"] or {}).items() if resolve(self.data, name) in own
        }

    def _has_replicates(self) -> bool:
        study = self.study
        if study.subject is None:
            return False
        samples = pd.DataFrame({"subject": study.subject.codes, "by": 0 if study.by is None else study.by.codes})
        return bool(samples[samples.subject >= 0].duplicated().any())

    def _add_survival(self) -> None:
        options, add = self.options, self.supplement.add
        if self.paper:
            add(self.call(cox, ADJUSTMENTS, subject=options["subject"], age_adjustment=None))
            self.add(cutoff_scan, "logrank", bootstrap_size=2, n_bootstrap=100 if options["n_bootstrap"] else 0)
            return
        self.add(cox)
        if options["weights"] is None and options["cluster"] is None:
            self.add(cutoff_scan)
        else:
            self.supplement.about.append("No cutoff scan was run, as it cannot honour weights or clusters.")

    def _add_samples(self) -> None:
        options, kinds = self.options, self.study.kinds
        method, reference = options["acceleration"], options["reference"]
        fit = {"by": options["by"]} if reference is None else {"reference": reference}
        shared = {"age": options["age"], "kinds": kinds}
        regressed = [
            name for name, kind in kinds.items() if kind == "score" or (kind == "age" and method != "difference")
        ]
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", DataWarning)
            eaa = pd.DataFrame(index=self.data.index, columns=list(kinds), dtype=float)
            if regressed:
                regression = "gam" if method == "gam" else "residual"
                eaa[regressed] = age_acceleration(self.data, regressed, method=regression, **fit, **shared).to_numpy()
            if others := [name for name in kinds if name not in regressed]:
                eaa[others] = age_acceleration(self.data, others, method="difference", **shared).to_numpy()
        fitted = (
            "on the reference rows"
            if reference is not None
            else "on all rows"
            if options["by"] is None
            else f"within each {options['by']}"
        )
        definition = f"Age acceleration is {ACCELERATIONS[method]}. Regressions were fitted {fitted}."
        definition += " Scores are residuals in their own unit." * ("score" in kinds.values())
        frame = pd.concat([_identifiers(self.data, self.study.age_name, options), eaa.reset_index(drop=True)], axis=1)
        footnotes = (definition, *(str(warning.message) for warning in caught))
        table = Table(
            "acceleration", "Age acceleration of each sample", frame, footnotes, frozenset(frame), data_only=True
        )
        self.supplement.closing_tables.append(table)

        def figures() -> Iterable[Any]:
            from eaastats.report.figures import sample_figures

            return sample_figures(self.data, eaa, kinds, options["age"], options["by"], options["groups"])

        self.supplement.opening_figures = figures


def _unaided(data: pd.DataFrame, options: Mapping[str, Any]) -> dict[Column, Any]:
    """The clocks among the columns that have no other role."""
    roles: tuple[str, ...] = (
        "groups",
        "bmi",
        "by",
        "covariates",
        "cohort",
        "subject",
        "cluster",
        "weights",
        "time",
        "event",
    )
    roles += ("factor", "fractions", "variables")
    taken = {resolve(data, name) for role in roles for name in as_list(options[role])} - {resolve(data, options["age"])}
    found = find_clocks(data.drop(columns=list(taken)), age=options["age"])
    if not found:
        raise InputError(f"No column looks like a clock; name the clocks. The columns are {listed(data.columns, 12)}.")
    return found


def _identifiers(data: pd.DataFrame, age: Column, options: Mapping[str, Any]) -> pd.DataFrame:
    """What lets a reader match a line to a sample: its row number, index, id and age."""
    first = data.iloc[:, 0]
    ids = [first.name] if first.is_unique and not pd.api.types.is_float_dtype(first) else []
    names = as_list(
        [*ids, *(resolve(data, options[key]) for key in ("subject", "by") if options[key] is not None), age]
    )
    frame = data[[name for name in names if name not in options["clocks"]]].reset_index(drop=True)
    labelled = not isinstance(data.index, pd.RangeIndex | pd.MultiIndex)
    name, values = (data.index.name or "index", data.index) if labelled else ("row", range(1, len(data) + 1))
    return (
        frame
        if name in frame or name in options["clocks"]
        else pd.concat([pd.Series(values, name=name), frame], axis=1)
    )
