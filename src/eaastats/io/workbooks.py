"""The cells of a spreadsheet, as text."""

from pathlib import Path

import python_calamine

from eaastats.core.errors import InputError, listed
from eaastats.io.layout import LINES_INSPECTED

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def workbook_records(path: Path, sheet: str | None) -> list[list[str]]:
    """The rows of the named sheet, or of the only one that holds a table."""
    with python_calamine.CalamineWorkbook.from_path(path) as book:
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"There is no sheet {sheet!r}; the sheets are {listed(map(repr, book.sheet_names))}.")
        merged = path.suffix.lower() != ".ods"
        names = [name for name in book.sheet_names if sheet in (None, name)]
        sheets = {name: _sheet_rows(book.get_sheet_by_name(name, load_merged_cells=merged)) for name in names}
    filled = [name for name in names if sheets[name]]
    tables = [name for name in filled if _numeric_rows(sheets[name]) > 1] or filled
    if len(tables) > 1:
        raise InputError(f"Sheets {listed(map(repr, tables))} all hold tables; choose one with sheet=.")
    return [[_cell_text(cell) for cell in row] for name in tables for row in sheets[name]]


def _sheet_rows(sheet: python_calamine.CalamineSheet) -> list[list]:
    """A cell merged down a column belongs to each of its rows."""
    rows, (top, left) = sheet.to_python(), sheet.start or (0, 0)
    for (first, column), (last, last_column) in sheet.merged_cell_ranges or ():
        if column == last_column and first >= top and 0 <= column - left < sheet.width:
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    return rows


def _numeric_rows(rows: list[list]) -> int:
    return sum(len(row) > 1 and any(isinstance(cell, float | int) for cell in row) for row in rows[:LINES_INSPECTED])


def _cell_text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()
