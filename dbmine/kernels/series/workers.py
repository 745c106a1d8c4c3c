"""Work on one series after another. The libraries hold the GIL, so only other processes can share a long run of it."""

import multiprocessing
import signal
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager, suppress
from time import perf_counter, sleep
from typing import Any

from dbmine.kernels.job import Answer, Job

# In seconds. A process takes over one to load the libraries, and a series that is quicker than the least is not worth
# sending.
_LONG_RUN, _BATCH, _LEAST = 2.0, 0.1, 0.0005
_PROCESS_BYTES = 300 * 2**20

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
            pace, left = spent / (done - 1), len(series) - done
            count = min(job.threads - 1, left - 1, int(job.free_memory // _PROCESS_BYTES), int(pace * left / _BATCH))
            if (
                pace >= _LEAST
                and pace * left >= _LONG_RUN
                and count > 0
                and not multiprocessing.current_process().daemon
            ):
                size = 1 + int(_BATCH / pace)
                return answers + _shared(
                    work, [series[at : at + size] for at in range(done, len(series), size)], count, job
                )
    return answers


def _shared(work: Callable[..., Answer], batches: Sequence[Batch], count: int, job: Job) -> list[Answer]:
    """This process never waits: it takes each batch that the others are too busy for, and then any that they lack."""
    answers: dict[int, list[Answer]] = {}
    sent: dict[int, Future[list[Answer]]] = {}
    busy: list[Future[list[Answer]]] = []
    share = (1 - job.done) / len(batches)
    with _processes(count, sent.values()) as pool:
        for at, batch in enumerate(batches):
            job.check()
            busy = [each for each in busy if not each.done()]
            if len(busy) < 2 * count:
                with suppress(BrokenExecutor):
                    sent[at] = pool.submit(_all, work, batch)
                    busy.append(sent[at])
            if at not in sent:
                answers[at] = _all(work, batch)
            job.done += share
        for at, future in reversed(sent.items()):
            job.check()
            answers[at] = future.result() if future.done() and not future.exception() else _all(work, batches[at])
    return [answer for at in sorted(answers) for answer in answers[at]]


def _all(work: Callable[..., Answer], batch: Batch) -> list[Answer]:
    return [work(*each) for each in batch]


@contextmanager
def _processes(count: int, sent: Iterable[Future[Any]]) -> Iterator[Any]:
    """Unlike the standard library's, these do not run the user's script again. Ctrl-C is left to this process."""
    from joblib.externals.loky import ProcessPoolExecutor

    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    pool = ProcessPoolExecutor(
        count, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN), env=one_thread
    )
    try:
        yield pool
    finally:
        while not all(each.running() or each.done() for each in sent):  # loky fails on work that it has yet to queue
            sleep(0.001)
        pool.shutdown(kill_workers=True)
