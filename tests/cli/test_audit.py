import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest

import eaastats as ea


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_audit_writes_the_numbers_that_the_library_gives(cli, samples):
    samples.to_csv("table.csv", index=False)
    status, printed, errors = cli("audit", "table.csv", "-o", "out", "--groups", "group,sex", "--baseline", "group=a")
    assert (status, errors) == (0, "")
    assert "Bias by group" in printed
    shift = ea.bias_test(samples, "clock", groups=["group", "sex"], baseline={"group": "a"}).table.estimate[0]
    cells = [cell for sheet in openpyxl.load_workbook("out/tables.xlsx") for line in sheet.values for cell in line]
    assert pytest.approx(shift, rel=1e-12) in [cell for cell in cells if isinstance(cell, float)]
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert (
        page.index('id="findings"')
        < page.index('id="tables"')
        < page.index("data:image/png")
        < page.index('id="methods"')
    )


def test_a_failed_run_says_one_line_and_leaves_the_earlier_report(cli, samples):
    samples.to_csv("table.csv", index=False)
    assert cli("audit", "table.csv", "--clocks", "clock")[0] == 0
    before = contents("audit")
    for words, cause in [
        (["table.csv", "--groups", "sexx"], "Did you mean 'sex'"),
        (["absent.csv"], "No such file"),
        (["table.csv", "--reference", "healthy"], "NAME=VALUE"),
        (["table.csv", "--procedure", "mine"], "'default' and 'paper'"),
        (["table.csv", "--n-resamples", "1000000000"], "limit"),
        (["table.csv", "--clocks", "clock", "-o", "table.csv"], "Cannot write"),
        ([], "--example"),
    ]:
        status, _, errors = cli("audit", *words)
        assert status == 1
        assert cause in errors
        assert errors.count("\n") == 1
    assert contents("audit") == before


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "eaastats", "--help"], capture_output=True, text=True
    )
    assert "audit" in done.stdout
    assert "numpy" not in done.stderr
