"""Times one contestant on one workload, in a process of its own: that gives it a peak memory and a time limit."""

import multiprocessing
import resource
import time
import warnings
from dataclasses import dataclass

import dbmine

TIME_LIMIT = 20  # seconds for all of a contestant's runs
RUNS = 20
ENOUGH_SECONDS = 3


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_mib: float
    rows: int
    digest: int  # of the sets and their counts
    digest_of_part: int  # of what the peers that give less have to give


def best_time(run, runs=RUNS):
    """The fastest of several runs, and the last run's result."""
    times = []
    while len(times) < runs and sum(times) < (TIME_LIMIT * 0.4 if len(times) < 2 else ENOUGH_SECONDS):
        result = None
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
    return min(times), result


def measure(contestant, workload, data):
    """A Timing, or the reason why there is none."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_measure, args=(contestant, workload, data, sender))
    process.start()
    sender.close()
    try:
        receiver.recv()  # loaded
        return receiver.recv() if receiver.poll(TIME_LIMIT) else f"over {TIME_LIMIT} s"
    except EOFError:
        return "failed"
    finally:
        process.kill()
        process.join()


def _measure(contestant, workload, data, sender):
    warnings.simplefilter("ignore")
    db = dbmine.connect()
    db.sql("SET enable_progress_bar = false")
    workload.load(db.connection, data)
    sender.send(None)
    try:
        seconds, result = best_time(lambda: contestant(db, workload))
    except MemoryError:
        sender.send("no memory")
        return
    peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    sender.send(Timing(seconds, peak_mib, *workload.digests(db.connection, result)))
