"""What it takes to make a supplement again: the options, the inputs and their hashes, and the versions."""

import hashlib
import os
import platform
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eaastats import __version__
from eaastats.core.errors import InputError
from eaastats.core.levels import selected_rows
from eaastats.io.files import reading
from eaastats.io.storage import json_bytes, loading

LIBRARIES = ("numpy", "scipy", "pandas", "numba", "scikit-learn", "matplotlib")


@dataclass
class Settings:
    """`options` are `audit`'s, `files` map a role to its paths, and `reading` has the options that read them."""

    options: dict[str, Any] = field(default_factory=dict)
    files: dict[str, list[Path]] = field(default_factory=dict)
    reading: dict[str, Any] = field(default_factory=dict)
    table_sha256: str | None = None

    @classmethod
    def of_audit(cls, data: pd.DataFrame, options: Mapping[str, Any]) -> "Settings":
        plain = dict(options)
        if not (options["reference"] is None or isinstance(options["reference"], Mapping)):
            plain["reference"] = selected_rows(data, options["reference"], "reference")
        numeric = data.select_dtypes("number")
        hashes = pd.util.hash_pandas_object(numeric, index=False) if numeric.size else pd.Series([0])
        return cls(_plain(plain), table_sha256=hashlib.sha256(hashes.to_numpy().tobytes()).hexdigest())

    @classmethod
    def read(cls, path: Path, known: Iterable[str], check_files: bool = True) -> "Settings":
        with loading(path, "settings") as record:
            if unknown := sorted(record["options"].keys() - set(known)):
                raise InputError(f"There is no option {unknown[0]!r}.")
            files = {
                role: [path.parent / entry["path"] for entry in entries] for role, entries in record["files"].items()
            }
            for role, entries in record["files"].items() if check_files else ():
                for file, entry in zip(files[role], entries, strict=True):
                    if _sha256(file) != entry["sha256"]:
                        raise InputError(
                            f"{file} has changed since. To use these settings on it anyway, name it as FILE."
                        )
            return cls(dict(record["options"]), files, dict(record["reading"]))

    def serialised(self, folder: Path) -> bytes:
        """Paths are relative to the folder, so that a project can move and no home directory is published."""
        files = {
            role: [{"path": _relative(path, folder), "sha256": _sha256(path)} for path in paths]
            for role, paths in self.files.items()
        }
        return json_bytes("settings", {"files": files, "reading": self.reading, "options": self.options})

    def manifest(self) -> dict[str, Any]:
        versions = {"eaastats": __version__, "python": platform.python_version()}
        versions |= {name: version(name) for name in LIBRARIES}
        inputs = [{"name": path.name, "sha256": _sha256(path)} for paths in self.files.values() for path in paths]
        return {
            "versions": versions,
            "seed": self.options.get("rng"),
            "inputs": inputs,
            "numbers_sha256": self.table_sha256,
        }


def _sha256(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _relative(path: Path, folder: Path) -> str:
    path, folder = path.resolve(), folder.resolve()
    return Path(os.path.relpath(path, folder) if path.drive == folder.drive else path).as_posix()


def _plain(value: Any) -> Any:
    """As JSON holds it."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    return value if isinstance(value, str | int | float | None) else str(value)
