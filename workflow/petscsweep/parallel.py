"""Reading thousands of logs, or drawing many plots, on a few cores."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any
lazy import multiprocessing

lazy from loky import ProcessPoolExecutor, cpu_count  # its count heeds the affinity and the cgroup's quota

WORTH_FORKING = 500  # items
MOST_WORKERS = 4  # login nodes are shared


_work: Callable[[int], Any]


def spread[T, R](function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Like `map`. Workers are forked, so what `function` changes in them is lost, and only its results come back."""
    global _work
    if len(items) < WORTH_FORKING or threading.active_count() > 1:  # threads and fork do not mix
        yield from map(function, items)
        return
    workers = min(cpu_count(), MOST_WORKERS)
    _work = lambda index: function(items[index])  # noqa: E731
    with multiprocessing.get_context("fork").Pool(workers, _leave_signals_to_parent) as pool:
        yield from pool.imap(_call, range(len(items)), chunksize=50)


def spread_afresh[T, R](function: Callable[[T], R], items: Sequence[T], per_worker: int) -> Iterator[R]:
    """Like `map`, in new processes, for a library with threads of its own, which a fork would break."""
    workers = min(cpu_count(), MOST_WORKERS, len(items) // per_worker)
    if workers < 2:
        yield from map(function, items)
        return
    with ProcessPoolExecutor(workers, initializer=_leave_signals_to_parent) as pool:
        yield from pool.map(function, items)


def _leave_signals_to_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _call(index: int) -> Any:
    return _work(index)
