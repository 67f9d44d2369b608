import gzip
import itertools
import re

import numpy as np
import pandas as pd
import pytest
from support import close

import eaastats as ea
from eaastats.io import files

CLEAN = "id,age,site,clock\n007,45,Zürich,47.25\n008,51.5,None,1049.5\n010,38,Genève,-4.125\n011,,Zürich,60\n"


def read(tmp_path, content, name="table.csv", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return ea.read_table(tmp_path / name, **options)


def assert_clean(table):
    assert list(table) == ["id", "age", "site", "clock"]
    assert table.id.tolist() == ["007", "008", "010", "011"]
    assert table.site.tolist() == ["Zürich", "None", "Genève", "Zürich"]
    close(table[["age", "clock"]].T, [[45, 51.5, 38, np.nan], [47.25, 1049.5, -4.125, 60]])


SPELLINGS = {
    "commas": lambda text: text,
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', text),
    "thousands": lambda text: text.replace("1049.5", '"1,049.5"'),
    "spaces": lambda text: text.replace(",", " , "),
    "words for missing": lambda text: text.replace(",,", ",[Not Available],").replace("-", "\N{MINUS SIGN}"),
}
FRAMES = {
    "bare": lambda text: text,
    "titles": lambda text: f"Table S1, predictions\n\nExported: 2 Jan\n{text}",
    "gaps and a note": lambda text: text.replace("\n008", "\n\n008") + "\n\nSource: simulated\n",
}


@pytest.mark.parametrize(("spelling", "frame"), list(itertools.product(SPELLINGS, FRAMES)))
def test_files_as_people_save_them(tmp_path, spelling, frame):
    text = FRAMES[frame](SPELLINGS[spelling](CLEAN))
    for end, encoding in itertools.product(["\n", "\r\n", "\r"], ["utf-8", "utf-8-sig", "utf-16", "cp1252"]):
        if encoding != "cp1252" or "\N{MINUS SIGN}" not in text:
            assert_clean(read(tmp_path, text.replace("\n", end).encode(encoding)))


@pytest.mark.parametrize(
    "text",
    [
        "Predictions,,,\n,,,\n" + CLEAN + ",,,\nTotal,134.5,,1152\n",
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("clock\n", "clock\n,(years),,(years)\n"),
        CLEAN.removeprefix("id,"),
        CLEAN.removeprefix("id"),
        CLEAN.replace(",,", ",NA,").replace(",", " ").removeprefix("id "),
    ],
)
def test_spreadsheet_padding_and_r_row_names(tmp_path, text):
    assert_clean(read(tmp_path, text))


def test_other_formats(tmp_path):
    table = read(tmp_path, gzip.compress(CLEAN.encode()), "table.CSV.GZ")
    assert_clean(table)
    table.set_index("id").to_parquet(tmp_path / "table.parquet")
    assert_clean(ea.read_table(tmp_path / "table.parquet"))
    with pd.ExcelWriter(tmp_path / "table.xlsx") as book:
        pd.DataFrame({"Read me": ["simulated"]}).to_excel(book, sheet_name="Notes", index=False)
        table.to_excel(book, sheet_name="Data", index=False, startrow=3, startcol=1)
        book.sheets["Data"].write(0, 1, "Table S1")
    assert_clean(ea.read_table(tmp_path / "table.xlsx"))


def test_two_sheets_of_data_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        for name in ("first", "second"):
            read(tmp_path, CLEAN).to_excel(book, sheet_name=name, index=False)
    with pytest.raises(ea.InputError, match="'first' and 'second'"):
        ea.read_table(tmp_path / "two.xlsx")
    assert_clean(ea.read_table(tmp_path / "two.xlsx", sheet="second"))


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "t.csv", "no table"),
        ("a,b\n", "t.csv", "no rows"),
        ("age,age\n1,2\n", "t.csv", "2 columns are named 'age'"),
        ("1,2\n3,4\n", "t.csv", "header"),
        (CLEAN + "012,44", "t.csv", "Expected 4 columns, got 2"),
        ("a\tb\n1,234\t2\n2,500\t3\n", "t.tsv", "decimals or thousands"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "t.csv.gz", "truncated"),
        (CLEAN, "t.xlsx", "cannot be read"),
        (CLEAN, "t.parquet", "cannot be read"),
    ],
)
def test_faults_name_the_file_and_the_cause(tmp_path, content, name, message):
    with pytest.raises(ea.InputError, match=f"{name}.*{message}"):
        read(tmp_path, content, name)


def test_a_file_past_the_limit_is_refused_even_when_compressed(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MOST_BYTES", 1000)
    with pytest.raises(ea.InputError, match="limit"):
        read(tmp_path, gzip.compress(CLEAN.encode() * 100), "t.csv.gz")


def test_a_label_merged_down_a_column_labels_each_row(tmp_path):
    with pd.ExcelWriter(tmp_path / "merged.xlsx") as book:
        pd.DataFrame({"site": [None, None, "b"], "age": [30, 40, 50]}).to_excel(book, sheet_name="Data", index=False)
        book.sheets["Data"].merge_range("A2:A3", "a")
    assert ea.read_table(tmp_path / "merged.xlsx").site.tolist() == ["a", "a", "b"]


@pytest.mark.parametrize("text", ["\u22122.25 y", "\u226530", "5 \u00b5g", "\u4e2d\u56fd"])
def test_a_short_utf8_file_is_not_taken_for_windows_text(tmp_path, text):
    (path := tmp_path / "t.csv").write_text(f"site,label\ncg00000001,a\ncg00000002,{text}\n", "utf-8")
    assert ea.read_table(path).label[1] == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_its_mark_is_named(tmp_path, encoding):
    (tmp_path / "t.csv").write_text("id,age\na,30\nb,40\n", encoding=encoding)
    with pytest.raises(ea.InputError, match="UTF-16"):
        ea.read_table(tmp_path / "t.csv")


def test_a_long_table_is_typed_by_all_its_rows(tmp_path):
    """Columns are first tried on a few rows, and large tables are typed in threads."""
    plain = pd.DataFrame(np.arange(120_000).reshape(-1, 4).astype(str), columns=["whole", "code", "word", "gap"])
    plain.iloc[-1, 1:] = ["007", "seven", "n/a"]
    plain.to_csv(tmp_path / "t.csv", index=False)
    table = ea.read_table(tmp_path / "t.csv")
    assert table.iloc[-1, :3].tolist() == [119_996, "007", "seven"]
    assert table.gap.dtype == float
    assert table.gap.isna().sum() == 1
