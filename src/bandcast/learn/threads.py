"""How many threads the linear algebra may use."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController

_thread_pools = cache(ThreadpoolController)  # finding them takes longer than a small forecast


def one_blas_thread() -> AbstractContextManager:
    """The products here are small, and idle BLAS threads spin on cores that other work needs."""
    return _thread_pools().limit(limits=1, user_api="blas")
