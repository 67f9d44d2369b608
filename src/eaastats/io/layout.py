"""Where the table is in a file: its separator, its header, and the rows that are not data."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from eaastats.core.errors import InputError
from eaastats.core.text import MISSING_WORDS

UNIT = re.compile(
    r"[(\[](?!intercept)\D[^)\]]*[)\]]|y|yrs?|years?|months?|days?|kg|cm|mm|%|kg/m\W?[2²]|units?|-", re.IGNORECASE
)
SUMMARY_ROW = re.compile(r"(grand )?totals?:?|sum|mean|average|(source|notes?)\b.*|[#*] .*", re.IGNORECASE)

SEPARATORS = ("\t", ";", ",", "|", " ")
LINES_INSPECTED = 200
MOST_COLUMNS = 20_000
NUMBER_LIKE = re.compile(r"[-+]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]
    first_data_line: int


def find_layout(lines: Sequence[str]) -> Layout:
    """From the first lines of a delimited file."""
    parsed = {separator: _records(lines, separator) for separator in SEPARATORS}
    separator = max(SEPARATORS, key=lambda candidate: _regularity(parsed[candidate][0], candidate))
    records, ends = parsed[separator]
    header = find_header(records)
    names = records[header]
    below = [len(record) for record in records[header + 1 :] if any(record)]
    width = Counter(below).most_common(1)[0][0] if below else len(names)
    if width == len(names) + 1:
        # Either every row ends in a separator, or the first cell is R's row name.
        trailing = not any(record[-1] for record in records[header + 1 :] if len(record) == width)
        names = [*names, ""] if trailing else ["", *names]
    while len(names) > width and not names[-1]:
        names = names[:-1]
    return Layout(separator, names, ends[header])


def find_header(records: Sequence[Sequence[str]]) -> int:
    """The first row that fills the table's width, passing over titles, notes and an Illumina sheet's settings."""
    for row, record in enumerate(records):
        if record and record[0].casefold() == "[data]":
            return row + 1 + find_header(records[row + 1 :])
    filled = [sum(map(bool, record)) for record in records]
    if not any(filled):
        raise InputError("The file holds no table.")
    usual = max(Counter(filter(None, filled)).most_common(), key=lambda item: (item[1] * item[0], item[0]))[0]
    first = next(
        row
        for row, count in enumerate(filled)
        if count >= usual - 1 and (count > 1 or usual == 1 or _names_values(records[row]))
    )
    # A row of words with fewer cells than the row of words below it is a note or a spanning header.
    while first + 1 < len(records) and filled[first] < filled[first + 1] and _is_words(records[first + 1]):
        if not any(not _is_words(record) for record in records[first + 2 :] if any(record)):
            break
        first += 1
    if first + 1 < len(records) and _all_numbers(records[first]):
        raise InputError(f"Line {first + 1} holds numbers where the column names should be; add a header row.")
    return first


def column_names(header: Sequence[str]) -> list[str]:
    """A nameless first column holds ids; other nameless ones are numbered."""
    if len(header) > MOST_COLUMNS:
        raise InputError(
            f"The table has {len(header):,} columns, and the limit is {MOST_COLUMNS:,}. Is it a methylation matrix?"
        )
    first = "id" if "id" not in header else "row"
    names = [name or (f"column {place + 1}" if place else first) for place, name in enumerate(header)]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name!r}; rename or remove the extra ones.")
    return names


def _records(lines: Sequence[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """Stripped cells, and the line on which each record ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    records, ends = [], []
    try:
        for record in reader:
            records.append([] if record and record[0].startswith("# ") else [cell.strip() for cell in record])
            ends.append(reader.line_num)
    except csv.Error:
        return [], []
    return records, ends


def _regularity(records: Sequence[Sequence[str]], separator: str) -> tuple[bool, float]:
    """Most rows should split into the same number of cells, under a header. Spaces are the last resort."""
    widths = Counter(len(record) for record in records if any(record))
    if not widths:
        return False, -1
    width, count = max(widths.items(), key=lambda item: item[0] * item[1])
    if width == 1:
        return False, 0 if separator == "," else -1
    share = (count + (width > 2 and widths[width - 1] == 1)) / widths.total()
    return separator != " ", share if separator != " " or share > 0.9 else -1


def _names_values(record: Sequence[str]) -> bool:
    """The header of an unnamed index and one column."""
    return len(record) == 2 and not record[0]


def _is_words(record: Sequence[str]) -> bool:
    return not any(NUMBER_LIKE.fullmatch(cell) or (cell and cell.casefold() in MISSING_WORDS) for cell in record)


def _all_numbers(record: Sequence[str]) -> bool:
    return all(NUMBER_LIKE.fullmatch(cell) for cell in record if cell)
