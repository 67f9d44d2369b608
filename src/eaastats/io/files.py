"""Opening a file, and naming it in whatever goes wrong."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import IO, cast

import pyarrow as pa
import python_calamine

from eaastats.core.errors import InputError

FilePath = str | PathLike[str]
MOST_BYTES = 2**31
BUFFER = 2**20


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever goes wrong with a file is an InputError that names it."""
    try:
        yield
    except InputError as error:
        raise InputError(
            str(error) if str(error).startswith((path.name, str(path))) else f"{path.name}: {error}"
        ) from None
    except (EOFError, zlib.error) as error:
        raise InputError(f"{path.name} is truncated or damaged: {error}.") from error
    except (OSError, ValueError, pa.ArrowException, python_calamine.CalamineError) as error:
        reason = " ".join(str(getattr(error, "strerror", None) or error).split())[:200]
        raise InputError(f"{path} cannot be read: {reason}.") from error


def open_bytes(path: Path) -> IO[bytes]:
    """Gzip is known by its signature, whatever the file is called."""
    with path.open("rb") as file:
        compressed = file.read(2) == b"\x1f\x8b"
    return cast(IO[bytes], io.BufferedReader(gzip.open(path), BUFFER) if compressed else path.open("rb", BUFFER))


def read_text(path: Path) -> str:
    from bs4 import UnicodeDammit

    with open_bytes(path) as file:
        chunks = []
        while chunk := file.read(2**24):
            chunks.append(chunk)
            check_size(file.tell())
    if not chunks:
        return ""
    # In this order, since a guess from the content takes short UTF-8 files for Windows text.
    decoded = UnicodeDammit(b"".join(chunks), user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup
    if text is None or decoded.contains_replacement_characters or "\0" in text[:4]:
        raise InputError("The file is not text in a known encoding, or is UTF-16 without its mark; save it as UTF-8.")
    return text


def check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"The file is past the limit of {MOST_BYTES // 2**30} GiB for a table.")
