"""Models and settings as versioned JSON. Nothing in such a file is ever run."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from eaastats.core.errors import InputError
from eaastats.io.files import FilePath, read_text, reading

VERSION = 1


def json_bytes(kind: str, content: Mapping[str, Any]) -> bytes:
    return json.dumps({"format": f"eaastats {kind}", "version": VERSION, **content}, indent=1, allow_nan=False).encode()


@contextmanager
def loading(path: FilePath, kind: str) -> Iterator[dict[str, Any]]:
    """Yield the file's content. Anything missing from it, or of the wrong type, means that it is damaged."""
    with reading(Path(path)):
        try:
            record = json.loads(read_text(Path(path)))
            if not isinstance(record, dict) or record.get("format") != f"eaastats {kind}":
                raise InputError(f"This is not an eaastats {kind} file.")
            if record["version"] > VERSION:
                raise InputError(
                    f"Its format version, {record['version']}, is newer than this eaastats reads; upgrade eaastats."
                )
            yield record
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"The file is damaged or truncated ({type(error).__name__}: {error}).") from error
