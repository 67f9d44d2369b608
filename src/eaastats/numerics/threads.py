"""Work on all cores, with the linear algebra library's own threads kept from competing."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Done = TypeVar("Done")
MOST_THREADS = 8
_controller = cache(ThreadpoolController)


def single_threaded_blas() -> AbstractContextManager:
    return _controller().limit(limits=1, user_api="blas")


def thread_map(work: Callable[[Any], Done], items: Sequence[Any]) -> Iterator[Done]:
    """In order. It helps only where `work` releases the interpreter, as NumPy and the compiled kernels do."""
    if len(items) < 2:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(min(len(items), os.cpu_count() or 1, MOST_THREADS)) as pool, single_threaded_blas():
        yield from pool.map(work, items)
