"""Shares a batch of the OpenSim back end between processes. Threads would take turns in OpenSim."""

import multiprocessing
import os
import pickle
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat

import numpy as np

from osimrl.simulator.backend import Backend, Batch, Columns

_own: list[Backend] = []  # of a worker


class Pool:
    """Its workers start at the first step, each with a copy of the back end."""

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._executor: ProcessPoolExecutor | None = None

    def advance(self, backend: Backend, batch: Batch, duration: float, max_step: float) -> Columns:
        if self._executor is None:
            context = multiprocessing.get_context("spawn")
            copy = pickle.dumps(backend)  # or the executor would keep the back end alive for ever
            self._executor = ProcessPoolExecutor(self._workers, context, _begin, (copy,))
        singles = [batch.of([column]) for column in range(batch.state.shape[1])]
        states = self._executor.map(_advance, singles, repeat(duration), repeat(max_step))
        return np.hstack(list(states))


def _begin(backend: bytes) -> None:
    def end_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent reports it
    threading.Thread(target=end_with_parent, daemon=True).start()
    _own.append(pickle.loads(backend))


def _advance(batch: Batch, duration: float, max_step: float) -> Columns:
    return _own[0].advance(batch, duration, max_step)
