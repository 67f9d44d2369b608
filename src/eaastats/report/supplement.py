"""A collection of results that saves as a paper's supplement."""

from collections.abc import Iterable
from dataclasses import replace
from html import escape
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from eaastats import __version__
from eaastats.core.errors import InputError
from eaastats.core.result import Result
from eaastats.report.findings import Finding, findings_of
from eaastats.report.saving import replacing
from eaastats.report.table import Table
from eaastats.report.tabulate import exclusions_table, tables_of

if TYPE_CHECKING:
    from collections.abc import Callable

    from eaastats.report.sheet import Figure


class Supplement:
    """Results, with the findings, numbered tables, figures and Methods made from them.

    Attributes
    ----------
    results : dict of Result
        By the name of the function that made each, such as ``"bias_test"``.
    """

    def __init__(self, results: Result | Iterable[Result] = (), *, title: str = "Supplementary material") -> None:
        self.title = title
        self.results: dict[str, Result] = {}
        self.about: list[str] = []
        self.attachments: dict[str, bytes] = {}
        self.opening_tables: list[Table] = []
        self.closing_tables: list[Table] = []
        self.opening_figures: Callable[[], Iterable[Figure]] = tuple
        for result in [results] if isinstance(results, Result) else results:
            self.add(result)

    def add(self, result: Result) -> "Supplement":
        """Append a result. A second one from the same function is kept as, say, ``"bias_test_2"``."""
        if not isinstance(result, Result):
            raise InputError(f"Only a Result can be added to a supplement, not a {type(result).__name__}.")
        earlier = sum(other.name == result.name for other in self.results.values())
        self.results[f"{result.name}_{earlier + 1}" if earlier else result.name] = result
        return self

    @property
    def findings(self) -> list[Finding]:
        return [finding for result in self.results.values() for finding in findings_of(result)]

    @property
    def tables(self) -> list[Table]:
        own = [table for key, result in self.results.items() for table in tables_of(result, key)]
        tables = [*self.opening_tables, *own, *exclusions_table(self.results), *self.closing_tables]
        return [replace(table, number=f"S{number}") for number, table in enumerate(tables, 1)]

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write the supplement into `folder`, replacing an earlier one there. If anything fails, nothing changes."""
        from eaastats.report.document import Document
        from eaastats.report.figures import figures_of
        from eaastats.report.writers import html, xlsx

        if not self.results:
            raise InputError("The supplement is empty; add a result first.")
        figures = [
            *self.opening_figures(),
            *(f for key, result in self.results.items() for f in figures_of(result, key)),
        ]
        methods = [(result.title, result.methods) for result in self.results.values()]
        document = Document(
            title=self.title,
            about=self.about,
            findings=self.findings,
            tables=self.tables,
            figures=[replace(figure, number=f"S{number}") for number, figure in enumerate(figures, 1)],
            methods=[*methods, ("Software", f"Analyses used eaastats {__version__}.")],
        )
        with replacing(Path(folder), {"version": __version__}) as staged:
            for name, content in self.attachments.items():
                (staged / name).write_bytes(content)
            html.write(document, staged)
            xlsx.write(document, staged)
        return Path(folder)

    def __repr__(self) -> str:
        return "\n".join([*self.about, *(f"{finding.topic}: {finding.headline}" for finding in self.findings)])

    def _repr_html_(self) -> str:
        return "<br>".join(map(escape, repr(self).splitlines()))
