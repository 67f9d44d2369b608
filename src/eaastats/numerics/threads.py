"""Work on all cores, with the linear algebra library's own threads kept from competing."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Done = TypeVar("Done")
MOST_THREADS = 8
_controller = cache(ThreadpoolController)


def single_threaded_blas() -> AbstractContextManager:
    return _controller().limit(limits=1, user_api="blas")


def thread_map(work: Callable[[Any], Done], items: Iterable[Any]) -> Iterator[Done]:
    """In order, and only a few items ahead, so that a stream is never held whole.

    It helps only where `work` releases the interpreter, as NumPy, Arrow and the compiled kernels do.
    """
    rest = iter(items)
    first = list(islice(rest, 2))
    if len(first) < 2:
        yield from map(work, first)
        return
    workers = min(os.cpu_count() or 1, MOST_THREADS)
    with ThreadPoolExecutor(workers) as pool, single_threaded_blas():
        pending: deque[Future[Done]] = deque()
        for item in chain(first, rest):
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
