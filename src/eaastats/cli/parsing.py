"""Options that several commands share, and how their text is read."""

from collections.abc import Collection
from typing import Any

import typer

from eaastats.core.errors import InputError


def column(text: str) -> Any:
    return typer.Option(help=text, metavar="COLUMN", show_default=False)


def columns(text: str) -> Any:
    return typer.Option(
        help=f"{text} Separate with commas, or repeat the option.", metavar="COLUMNS", show_default=False
    )


def pairs(text: str, metavar: str = "COLUMN=LEVEL") -> Any:
    return typer.Option(help=text, metavar=metavar, show_default=False)


def split_names(values: list[str] | None, known: Collection[object]) -> list[str]:
    """A name that holds a comma is left whole if the table has it."""
    return [
        name.strip()
        for value in values or []
        for name in ([value] if value in known else value.split(","))
        if name.strip()
    ]


def split_pairs(values: list[str] | None, option: str) -> list[tuple[str, str]]:
    for value in values or []:
        if "=" not in value:
            raise InputError(f"{option} takes NAME=VALUE, not {value!r}.")
    return [(name.strip(), level.strip()) for name, _, level in (value.partition("=") for value in values or [])]


def selection(values: list[str] | None, option: str) -> dict[str, list[str]] | None:
    chosen: dict[str, list[str]] = {}
    for name, level in split_pairs(values, option):
        chosen.setdefault(name, []).append(level)
    return chosen or None
