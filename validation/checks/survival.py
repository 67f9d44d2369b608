"""Cox models and cutoff scans, beside R's survival 3.5 and maxstat."""

import eaastats as ea
from checks import row

RATIO = ["estimate", "conf_low", "conf_high"]


def nhanes_survival(folder):
    data, outcome = ea.read_table(folder / "nhanes/nhanes_dnam.csv"), {"time": "followup_months", "event": "death"}
    result = ea.cox(data, "GrimAgeMort", covariates="sex", **outcome)
    yield "GrimAgeMort, Cox", row(result, "hazard_ratio")[[*RATIO, "events"]], "1.533763 1.446329 1.626482 1361"
    yield "GrimAgeMort, proportional hazards", row(result, "proportional_hazards").statistic, "13.9321"
    for method, expected in (("logrank", "-1.089017 135.48797"), ("maxstat", "-1.089017 11.59575")):
        result = ea.cutoff_scan(data, "GrimAgeMort", method=method, n_bootstrap=0, **outcome)
        yield f"GrimAgeMort, {method} scan", row(result, "cutoff")[["estimate", "statistic"]], expected


def epicage_survival(folder):
    data = ea.read_table(folder / "tcga/epicage.csv")
    shared = {"time": "OS_days", "event": "OS", "by": "split", "acceleration": "difference", "covariates": "sex"}
    published = ea.cox(data, "pred_epicage", age_adjustment="linear", **shared)
    stratified = ea.cox(data, "pred_epicage", cohort="cancer_type", **shared)
    for name, result, split, expected in [
        ("as published", published, "internal", "1.066405 1.017529 1.117629"),
        ("as published", published, "external", "1.115300 1.028089 1.209910"),
        ("stratified", stratified, "internal", "0.988445 0.939745 1.039667"),
        ("stratified", stratified, "external", "1.032094 0.932476 1.142355"),
    ]:
        yield f"EpiCAge, {name}, {split}", row(result, "hazard_ratio", by=split)[RATIO], expected


CHECKS = [nhanes_survival, epicage_survival]
