"""Cell fractions, ANCOVA, association and mitotic age, beside R's MASS, car and clubSandwich."""

import eaastats as ea
from checks import row

NHANES_FRACTIONS = ["CD8TPP", "CD4TPP", "Nkcell", "Bcell", "MonoPP", "NeuPP"]


def blood_fractions(folder):
    betas = ea.read_methylation(folder / "references/epidish/LiuDataSub.csv")
    first = ea.deconvolve(betas, folder / "references/epidish/centDHSbloodDMC.csv").iloc[0].drop("fit_rmse")
    yield "fractions of Liu's first sample", first, "0.025516 0.050763 0.074520 0.046081 0.087044 0.716077 0.000000 326"


def nhanes_composition(folder):
    data = ea.read_table(folder / "nhanes/nhanes_dnam.csv")
    result = ea.ancova(data, "HannumAge", factor="race_ethnicity", fractions=NHANES_FRACTIONS, method="anova")
    yield (
        "HannumAge, the paper's ANCOVA",
        row(result, "partial_eta2", variable="race_ethnicity")[["statistic", "df", "df2"]],
        "16.69668 4 2521",
    )
    data["died_early"] = (data.death == 1) & (data.followup_months <= 60)
    result = ea.associate(data, "GrimAgeMort", variables="died_early", covariates="sex")
    yield "GrimAgeMort, death in 60 months", row(result, "odds_ratio")[["estimate", "events"]], "1.926267 312"


def paired_tumours(folder):
    data = ea.read_table(folder / "tcga/hnsc_paired.csv")
    result = ea.bias_test(
        data[~data.sample_type.str.contains("metasta")], "DNAmAge", groups="sample_type", subject="patient"
    )
    yield (
        "normal against tumour",
        row(result, "shift", level="adjacent_normal")[["estimate", "std_error", "df"]],
        "15.867435 1.510815 61.63",
    )


def lung_mitotic_age(folder):
    found = ea.methylation.mitotic_age(
        ea.read_methylation(folder / "lung/betas.csv.gz"), folder / "references/stemTOC_371.csv"
    )
    yield "stemTOC", [*found.mitotic_age[:3], found.n_sites.max()], "0.732838 0.756426 0.687656 360"


CHECKS = [blood_fractions, nhanes_composition, paired_tumours, lung_mitotic_age]
