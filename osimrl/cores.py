"""The cores that a process may use, and the threads that help its main one."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache


def usable_cores() -> int:
    """A job scheduler may allow fewer than the machine has, which only Linux reports."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def helpers(count: int) -> ThreadPoolExecutor:
    """All kernels share them."""
    return _pool(count, os.getpid())


@cache
def _pool(count: int, process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child does not inherit its parent's threads."""
    return ThreadPoolExecutor(count)
