"""Work on one series after another. The libraries hold the GIL, so only other processes can share a long run of it."""

import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import closing
from functools import partial
from time import perf_counter, sleep
from typing import Any

from dbmine.kernels.job import Answer, Job

# In seconds. A process takes over one to load the libraries, and a series that is quicker than the least is not worth
# sending.
_LONG_RUN, _BATCH, _LEAST = 2.0, 0.1, 0.0005
_PROCESS_BYTES = 300 * 2**20
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

Batch = Sequence[tuple[Any, ...]]  # the arguments for each series


def each_series(work: Callable[..., Answer], series: Batch, job: Job) -> list[Answer]:
    """`work` can be pickled by reference."""
    answers: list[Answer] = []
    started = perf_counter()
    for done, each in enumerate(series, 1):
        job.check()
        answers.append(work(*each))
        job.done = done / len(series)
        if done == 1:  # which has loaded the libraries
            started = perf_counter()
        elif (spent := perf_counter() - started) >= _BATCH:
            pace = spent / (done - 1)
            if count := _processes_for(len(series) - done, pace, job):
                size = 1 + int(_BATCH / pace)
                batches = [series[at : at + size] for at in range(done, len(series), size)]
                return answers + _shared(work, batches, count, job)
    return answers


def _processes_for(series: int, pace: float, job: Job) -> int:
    if pace < _LEAST or pace * series < _LONG_RUN or multiprocessing.current_process().daemon:
        return 0
    return max(min(job.threads - 1, series - 1, int(job.free_memory // _PROCESS_BYTES), int(pace * series / _BATCH)), 0)


def _shared(work: Callable[..., Answer], batches: Sequence[Batch], count: int, job: Job) -> list[Answer]:
    """This process never waits: it takes each batch that the others are too busy for, and then any that they lack."""
    answers: dict[int, list[Answer]] = {}
    sent: dict[int, Future[list[Answer]]] = {}
    share = (1 - job.done) / len(batches)
    with closing(_Processes(count)) as processes:
        for at, batch in enumerate(batches):
            job.check()
            if future := processes.offer(work, batch):
                sent[at] = future
            else:
                answers[at] = _all(work, batch)
            job.done += share
        for at, future in reversed(sent.items()):
            job.check()
            answers[at] = future.result() if future.done() and not future.exception() else _all(work, batches[at])
    return [answer for at in sorted(answers) for answer in answers[at]]


def _all(work: Callable[..., Answer], batch: Batch) -> list[Answer]:
    return [work(*each) for each in batch]


class _Processes:
    """Unlike the standard library's, loky's do not run the user's script again."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._pool: Any = None
        self._busy: list[Future[Any]] = []

    def offer(self, work: Callable[..., Answer], batch: Batch) -> Future[list[Answer]] | None:
        """None if they have enough to do, have died, or cannot be started, as in some sandboxes."""
        from joblib.externals.loky import ProcessPoolExecutor

        self._busy = [each for each in self._busy if not each.done()]
        if len(self._busy) >= 2 * self._count:
            return None
        try:
            follow = partial(_follow, os.getpid())
            self._pool = self._pool or ProcessPoolExecutor(self._count, initializer=follow, env=_ONE_THREAD)
            self._busy.append(self._pool.submit(_all, work, batch))
        except (BrokenExecutor, NotImplementedError, OSError):
            self._count = 0
            return None
        return self._busy[-1]

    def close(self) -> None:
        while not all(each.running() or each.done() for each in self._busy):  # loky fails on work it has yet to queue
            sleep(0.001)
        if self._pool:
            # With neither psutil nor pgrep, loky cannot look for the processes' own children. They have none.
            warnings.filterwarnings("ignore", "Failed to kill subprocesses")
            self._pool.shutdown(kill_workers=True)


def _follow(parent: int) -> None:
    """Leave Ctrl-C to it, and end when it does: if it is killed, nothing else would end this process."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            sleep(_BATCH)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
