"""Keeps the linear algebra library's threads from competing with ours."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


def single_threaded_blas() -> AbstractContextManager:
    return _controller().limit(limits=1, user_api="blas")
