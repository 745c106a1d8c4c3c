"""Long runs of series, shared with other processes."""

import multiprocessing
import os
import threading

import pytest

from dbmine.kernels.job import CancelledError, Job
from dbmine.kernels.series import workers


@pytest.fixture(autouse=True)
def _any_run_is_long(monkeypatch):
    for name, seconds in {"_LONG_RUN": 0, "_BATCH": 1e-9, "_LEAST": 0}.items():
        monkeypatch.setattr(workers, name, seconds)


def evaluated(expressions, job):
    return workers.each_series(eval, [(each, {"here": os.getpid()}) for each in expressions], job)


PROCESS = "__import__('os').getpid()"


@pytest.mark.parametrize(("threads", "memory", "processes"), [(2, 2**32, 2), (1, 2**32, 1), (2, 2**20, 1)])
def test_answers_keep_their_order_on_the_processes_that_the_limits_allow(threads, memory, processes):
    numbers, makers = zip(*evaluated([f"{at}, {PROCESS}" for at in range(9)], Job(threads, memory)), strict=True)
    assert numbers == tuple(range(9))
    assert len(set(makers)) == processes


def test_the_work_of_a_process_that_dies_is_done_here():
    dying = [f"{at} if {PROCESS} == here else __import__('os')._exit(1)" for at in range(9)]
    assert evaluated(dying, Job(2, 2**32)) == list(range(9))


def test_cancelling_ends_the_processes():
    job, before = Job(2, 2**32), set(multiprocessing.active_children())
    threading.Timer(0.3, job.cancel).start()
    with pytest.raises(CancelledError):
        evaluated([f"{PROCESS} == here or __import__('time').sleep(600)"] * 9, job)
    assert set(multiprocessing.active_children()) <= before
