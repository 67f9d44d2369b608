"""Puts a set of files into a folder: all of them or none, and never over a file that is not ours."""

import json
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from eaastats.core.errors import InputError, listed

MANIFEST = "manifest.json"


@contextmanager
def replacing(folder: Path, manifest: Mapping[str, object]) -> Iterator[Path]:
    """Yield an empty folder to write in. Its files then replace those that the last manifest lists."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".eaastats-", dir=folder) as scratch:
            staged, aside = Path(scratch, "new"), Path(scratch, "old")
            staged.mkdir()
            yield staged
            names = sorted(path.relative_to(staged).as_posix() for path in staged.rglob("*") if path.is_file())
            record = {"product": "eaastats", **manifest, "files": names}
            (staged / MANIFEST).write_text(json.dumps(record, indent=2, default=str), encoding="utf-8")
            ours, names = _own_files(folder), [*names, MANIFEST]
            if foreign := [name for name in names if (folder / name).exists() and name not in ours]:
                raise InputError(
                    f"{folder} holds {listed(foreign)}, which eaastats did not write; choose another folder."
                )
            _move_all(
                [(folder / name, aside / name) for name in ours] + [(staged / name, folder / name) for name in names]
            )
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror or error}. Nothing was changed.") from error


def _own_files(folder: Path) -> list[str]:
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        if record["product"] == "eaastats":
            paths = {name: folder / name for name in [*record["files"], MANIFEST]}
            return [
                name for name, path in paths.items() if path.is_file() and folder.resolve() in path.resolve().parents
            ]
    return []


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    done = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            target.replace(source)
        raise
