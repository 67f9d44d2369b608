"""The layouts that other tools write, with simulated values."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import close

import eaastats as ea

IDS, AGE = ["TCGA-A1-0001", "TCGA-A1-0002", "2001_R01", "007", "e", "f"], np.array([30, 41, 52, 63, 74, 45])
HORVATH, HANNUM = AGE + np.array([1.5, -2.25, 3.5, 0.5, -4.5, 2.5]), AGE - 3.25
SHEET = pd.DataFrame({"id": IDS, "AGE": AGE, "sex": list("fmfmff")})
LONG = pd.DataFrame(
    {"ID": IDS * 2, "clock_id": ["Horvath1"] * 6 + ["Hannum"] * 6, "score": [*HORVATH, *HANNUM], "age": [*AGE] * 2}
)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(frame, name="t.csv", **options):
    frame.to_csv(name, **{"index": False} | options)
    return name


@pytest.mark.parametrize(
    ("frame", "index", "names"),
    [
        (pd.DataFrame({"age": AGE, "horvath2013": HORVATH, "hannum": HANNUM}, IDS), True, ["horvath2013", "hannum"]),
        (
            pd.DataFrame(
                {"id": IDS, "Horvath": HORVATH, "ageAcc2.Horvath": HORVATH - AGE, "Hannum": HANNUM, "age": AGE}
            ),
            True,
            ["Horvath", "Hannum"],
        ),
        (LONG, False, ["Horvath1", "Hannum"]),
        (LONG, True, ["Horvath1", "Hannum"]),
        (pd.DataFrame({"age": AGE, "Horvath": HORVATH, "Hannum": HANNUM}, IDS).T, True, ["Horvath", "Hannum"]),
    ],
    ids=["pyaging", "methylclock", "methylCIPHER", "methylCIPHER with row names", "transposed"],
)
def test_layouts_give_the_same_clocks(frame, index, names):
    data = ea.read_predictions(saved(frame, index=index), saved(SHEET[::-1], "sheet.csv"))
    assert ea.find_clocks(data) == dict.fromkeys(names, "age")
    close(data[names].T, [HORVATH, HANNUM])
    assert data.sex.tolist() == SHEET.sex.tolist()


def test_methylclocks_long_accelerations():
    long = pd.DataFrame(
        {"id": LONG.ID, "clock": LONG.clock_id, "ageAcc": LONG.score - LONG.age, "residual": LONG.score / 10 - 5}
    )
    data = ea.read_predictions(saved(long), saved(SHEET, "sheet.csv"))
    assert set(ea.find_clocks(data).values()) == {"acceleration"}
    close(data["Horvath1 ageAcc"], HORVATH - AGE)
    with pytest.raises(ea.InputError, match="same clock twice"):
        ea.read_table(saved(pd.concat([long, long[:1]])))


def test_a_file_per_clock_is_joined_by_id_and_loses_no_sample():
    biolearn = saved(pd.DataFrame({"Predicted": HORVATH}, IDS)[:5], "Horvathv1.csv", index=True)
    dnamethyage = saved(
        pd.DataFrame({"Sample": IDS, "Age": AGE, "mAge": HANNUM, "Age_Acceleration": -3.25})[::-1], "Hannum.csv"
    )
    with pytest.warns(ea.DataWarning, match="1 of 6 ids"):
        data = ea.read_predictions([biolearn, dnamethyage])
    assert list(ea.find_clocks(data)) == ["Horvathv1", "Hannum"]
    close(data[["Horvathv1", "Hannum"]].T, [[*HORVATH[:5], np.nan], HANNUM])


@pytest.mark.parametrize(
    ("mangle", "cause"),
    [
        (lambda name: name.replace("-", "."), "dashes into dots"),
        (lambda name: name.replace("2001", "X2001"), "an X before"),
        (lambda name: name.lstrip("0"), "leading zeros"),
    ],
)
def test_mangled_ids_are_named_with_their_cause(mangle, cause):
    table = pd.DataFrame({"name": list(map(mangle, IDS))})
    with pytest.raises(ea.InputError, match=f"of 6 ids.*{cause}"):
        ea.join_samples(table, SHEET)
    close(ea.join_samples(table, SHEET, loose=True).AGE, AGE)


@pytest.mark.parametrize(
    ("table", "sheet", "message"),
    [
        (SHEET[["id"]], pd.concat([SHEET, SHEET[:1]]), "repeats 'TCGA-A1-0001'"),
        (SHEET[["id"]][:2] + "-01A", SHEET, "a part of the other's"),
        (pd.DataFrame({"clock": HORVATH}), SHEET, "never matched by position"),
        (SHEET[["id"]].assign(age=AGE + 1), SHEET, "Both tables have 'AGE'"),
    ],
)
def test_joins_that_cannot_be_trusted(table, sheet, message):
    with pytest.raises(ea.InputError, match=message):
        ea.join_samples(table, sheet)


def test_geo_characteristics_go_by_their_keys():
    Path("s.txt").write_text(
        '!Series_title\t"x"\n!Sample_title\t"one"\t"two"\n!Sample_geo_accession\t"GSM1"\t"GSM2"\n'
        '!Sample_characteristics_ch1\t"age: 32"\t"Sex: M"\n!Sample_characteristics_ch1\t"sex: F"\t"age: 40.5"\n'
        '!series_matrix_table_begin\n"ID_REF"\t"GSM1"\t"GSM2"\n'
    )
    Path("p.tsv").write_text(
        "geo_accession\ttitle\tcharacteristics_ch1\tage:ch1\tSex:ch1\nGSM1\tone\tage: 32\t32\tF\nGSM2\ttwo\tage: "
        "40.5\t40.5\tM\n"
    )
    for name in ("s.txt", "p.tsv"):
        assert ea.read_table(name)[["geo_accession", "age", "Sex"]].to_numpy().tolist() == [
            ["GSM1", 32, "F"],
            ["GSM2", 40.5, "M"],
        ]


def test_an_illumina_sheet_joins_by_chip_and_position():
    Path("s.csv").write_text(
        "[Header],,,\nDate,3/18/2012,,\n\n[Data],,,\nSample_Name,Age,Sentrix_ID,Sentrix_Position\nA,30,200001,R01C01\nB,40,200001,R02C01\n"
    )
    assert ea.join_samples(
        pd.DataFrame({"id": ["200001_R02C01", "200001_R01C01"]}), ea.read_table("s.csv")
    ).Age.tolist() == [40, 30]


def test_a_transposed_clinical_table_and_stata():
    Path("c.txt").write_text(
        "Hybridization REF\ttcga-a1-0002\ttcga-a1-0001\nComposite Element "
        "REF\tvalue\tvalue\nyears_to_birth\t41\t30\nrace\tNA\twhite\n"
    )
    joined = ea.join_samples(SHEET[["id"]][:2], ea.read_table("c.txt"))
    assert list(joined) == ["id", "years_to_birth", "race"]
    assert joined.years_to_birth.tolist() == [30, 41]
    SHEET.to_stata("s.dta", write_index=False)
    assert ea.read_table("s.dta").to_dict("list") == SHEET.to_dict("list")


@pytest.mark.parametrize("name", ["t.sas7bdat", "t.xpt", "t.dta"])
def test_a_file_that_is_not_what_its_ending_says(name):
    with pytest.raises(ea.InputError, match=name):
        ea.read_table(saved(SHEET, name))
