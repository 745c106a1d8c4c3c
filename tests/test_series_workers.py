"""Long runs of series, shared with other processes."""

import multiprocessing
import os
import subprocess
import sys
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
SLEEP = "__import__('time').sleep({})".format


def test_answers_keep_their_order_whichever_process_gives_them(tmp_path):
    """The first two and then the fifth stay here. That one lasts until the other process has begun its second."""
    mark = f"__import__('pathlib').Path({str(tmp_path / 'begun')!r})"
    waiting = f"any({mark}.exists() or {SLEEP(0.01)} for _ in range(6000))"
    steps = [0, 0, 0, f"{mark}.touch()", f"{waiting} and {SLEEP(0.1)}", 0, 0]
    answers = evaluated([f"{at}, {PROCESS}, {step}" for at, step in enumerate(steps)], Job(2, 2**32))
    assert [each[0] for each in answers] == list(range(7))
    assert answers[2][1] != os.getpid() == answers[4][1]


@pytest.mark.parametrize(("threads", "memory"), [(1, 2**32), (2, 2**20)])
def test_the_limits_can_allow_no_process(threads, memory, monkeypatch):
    monkeypatch.delattr(workers, "_Processes")
    assert evaluated(map(str, range(9)), Job(threads, memory)) == list(range(9))


@pytest.mark.parametrize("fault", ["__import__('os')._exit(1)", SLEEP(600)])
def test_the_work_of_a_process_that_dies_or_hangs_is_done_here(fault):
    before = set(multiprocessing.active_children())
    steps = [f"{SLEEP(0.05)} or {at} if {PROCESS} == here else {fault}" for at in range(12)]
    assert evaluated(steps, Job(2, 2**32)) == list(range(12))
    assert set(multiprocessing.active_children()) <= before


def test_all_is_done_here_if_no_process_can_start(monkeypatch):
    def unsupported(*_, **__):
        raise OSError(38, "Function not implemented")

    monkeypatch.setattr("joblib.externals.loky.ProcessPoolExecutor", unsupported)
    assert evaluated(map(str, range(9)), Job(2, 2**32)) == list(range(9))


def test_the_processes_end_if_this_one_is_killed():
    """They share its output, which ends only once all have."""
    script = """if True:
        import os
        from dbmine.kernels.series import workers
        processes = workers._Processes(1)
        print(processes.offer(abs, [(-1,)]).result(), flush=True)
        os._exit(0)
    """
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60).stdout.split() == [b"[1]"]


def test_cancelling_ends_the_processes():
    job, before = Job(2, 2**32), set(multiprocessing.active_children())
    threading.Timer(0.2, job.cancel).start()
    with pytest.raises(CancelledError):
        evaluated([SLEEP(0.01)] * 6000, job)
    assert set(multiprocessing.active_children()) <= before
