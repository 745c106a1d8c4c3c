"""Every method through db.sql, dmql() and the command line, on three sizes of input, beside its best peer.

dbmine and the peer each run in a fork of this process, which gives a peak memory and a time limit, and spares imports.
The command on 1,000 rows is a whole process; on the large input it is a fork too, and writes CSV.
"""

import compileall
import multiprocessing
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import duckdb

import dbmine
from benchmarks.method_trials import SMALL, trials
from dbmine.cli.main import main

TIME_LIMIT = 4  # seconds for a run
FIRST_LIMIT = 120  # for the one that warms up, which may have to compile
_RUNS, _ENOUGH_SECONDS = 3, 0.8
_LEAST_MIB = 8  # a smaller rise in memory is noise
COLUMNS = (
    "method",
    "input",
    "1,000 rows: db.sql, ms",
    "dmql()",
    "command",
    "peer",
    "large: rows",
    "db.sql, ms",
    "dmql()",
    "command",
    "10x: db.sql, ms",
    "dmql()",
    "peer",
    "which is",
    "lead",
    "growth in time",
    "due",
    "peak MiB",
    "growth in memory",
)


class Run(NamedTuple):
    seconds: float
    mib: float  # by which the process's peak has risen since it warmed up


def rows(pattern=""):
    """The cells of each trial whose name has the pattern. Ends with an error if one of dbmine's runs failed."""
    compileall.compile_dir(Path(dbmine.__file__).parent, quiet=1)  # as pip does when it installs
    failed = []
    with tempfile.TemporaryDirectory() as folder:
        for trial in (each for each in trials() if re.search(pattern, each.name)):
            paths = {size: _database(folder, trial.case.shape, size) for size in trial.sizes}
            ours = _runs([partial(way, trial) for way in (_by_session, _by_function)], paths, trial.sizes)
            commands = _command(trial, paths[SMALL]), _loaded_command(trial, paths[trial.case.rows])
            name, peer = trial.case.peer or ("none", None)
            theirs = _runs([peer], paths, trial.sizes[::2]) if peer else ["", ""]
            if "failed" in (*ours, *commands, *theirs):
                failed.append(trial.name)
            yield _cells(trial, ours[:3], ours[3:], commands, theirs, name)
    if failed:
        sys.exit(f"These failed: {'; '.join(failed)}")


def _cells(trial, stepwise, inline, commands, theirs, peer):
    small, large, largest = zip(stepwise, inline, strict=True)
    times = (*small, commands[0], theirs[0]), (*large, commands[1], *largest, theirs[1])
    first, rest = ([f"{run.seconds * 1000:,.0f}" if isinstance(run, Run) else run for run in own] for own in times)
    figures = _figures(trial, large[0], largest[0], theirs[1]) if isinstance(largest[0], Run) else [""] * 5
    return trial.name, trial.case.shape.name, *first, f"{trial.case.rows:,}", *rest, peer, *figures


def _figures(trial, large, largest, theirs):
    if isinstance(theirs, Run):
        lead = f"{theirs.seconds / largest.seconds:.1f}x"
    else:
        lead = f"over {TIME_LIMIT / largest.seconds:.0f}x" if theirs.startswith("over") else ""
    memory = f"{largest.mib / large.mib:.1f}x" if large.mib >= _LEAST_MIB else ""
    return lead, f"{largest.seconds / large.seconds:.1f}x", f"{10**trial.case.power}x", f"{largest.mib:,.0f}", memory


def _by_session(trial, db, size):
    return db.sql(trial.statement(size)).to_arrow_table()


def _by_function(trial, db, size):
    return db.connection.sql("FROM dmql(?)", params=[trial.statement(size)]).to_arrow_table()


def _database(folder, shape, size):
    path = Path(folder, f"{abs(hash(shape))}_{size}.duckdb")

    def create():
        with duckdb.connect(path) as connection:
            connection.execute("SET enable_progress_bar = false")
            shape.create(connection, size)
        yield

    if not path.exists():
        _forked(create, [FIRST_LIMIT])  # a process that has used DuckDB's threads cannot be forked
    return str(path)


def _runs(contestants, paths, sizes):
    """For each contestant and size a Run, or the reason why there is none. Only the first one's memory is its own."""

    def measure():
        db = dbmine.connect()
        for size, path in paths.items():
            db.sql(f"ATTACH '{path}' AS rows_{size} (READ_ONLY)")
        db.sql(f"SET enable_progress_bar = false; USE rows_{SMALL}")
        contestants[0](db, SMALL)
        yield (before := _peak_mib())
        for contestant, size in product(contestants, sizes):
            db.sql(f"USE rows_{size}")
            times = []
            while len(times) < _RUNS and sum(times) < _ENOUGH_SECONDS:
                times.append(_seconds(contestant, db, size))
            yield Run(min(times), _peak_mib() - before)

    return _forked(measure, [FIRST_LIMIT, *[TIME_LIMIT] * len(contestants) * len(sizes)])[1:]


def _arguments(trial, path, size):
    return [path, "--readonly", "-o", f"{path}.csv", "-c", trial.statement(size)]


def _command(trial, path):
    """The whole process."""
    try:
        return Run(_seconds(_run_command, _arguments(trial, path, SMALL), 2 * TIME_LIMIT), 0)
    except subprocess.TimeoutExpired:
        return f"over {2 * TIME_LIMIT} s"
    except subprocess.CalledProcessError:
        return "failed"


def _loaded_command(trial, path):
    """All but Python's start and the imports of the libraries."""

    def measure():
        with open(os.devnull, "w") as sys.stderr:
            yield Run(_seconds(partial(main, standalone_mode=False), _arguments(trial, path, trial.case.rows)), 0)

    return _forked(measure, [TIME_LIMIT])[0]


def _run_command(arguments, limit=None, **environment):
    command = [sys.executable, "-m", "dbmine", *arguments]
    subprocess.run(command, env=os.environ | environment, capture_output=True, check=True, timeout=limit)


def compile_kernels(**environment):
    statement = "FIND ASSOCIATION RULES RELATED TO i % 2 PER i // 2 FROM range(4) r(i) WITH count 1"
    _run_command(["-c", statement], **environment)


def first_run_seconds():
    with tempfile.TemporaryDirectory() as cache:
        return _seconds(partial(compile_kernels, NUMBA_CACHE_DIR=cache))


def _seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def _peak_mib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def _forked(generator, limits):
    """What the generator gives in a process of its own, each within its limit of seconds; or why it did not."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def send():
        warnings.simplefilter("ignore")
        for each in generator():
            sender.send(each)

    process = multiprocessing.get_context("fork").Process(target=send)
    process.start()
    sender.close()
    given, reason = [], ""
    try:
        for limit in limits:
            if not receiver.poll(limit):
                reason = f"over {limit} s"
                break
            given.append(receiver.recv())
    except EOFError:
        reason = "failed"
    finally:
        process.kill()
        process.join()
    return given + [reason] * (len(limits) - len(given))
