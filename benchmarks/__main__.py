"""Prints the tables of docs/performance.md."""

import argparse
import sys
from pathlib import Path
from statistics import geometric_mean, mean

from benchmarks import (
    describing,
    every_method,
    forecasting,
    grouping,
    learning,
    matching,
    memory,
    opinions,
    pushed,
    quality,
    recommending,
    sequences,
    spark,
    texts,
    topics,
    trending,
)
from benchmarks.contestants import CONTESTANTS, PEERS
from benchmarks.timing import Timing, measure
from benchmarks.workloads import CONDENSED, FREQUENT, LARGEST, TENTH
from dbmine.learners.methods import OUTLIER_METHODS

OURS = ("db.sql", "dmql()")
BOUND_BY_WRITING = 500_000  # result rows


def line(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def heading(*cells):
    print()
    line(*cells)
    print("|---|" + "--:|" * (len(cells) - 1))


def milliseconds(seconds):
    return f"{seconds * 1000:,.0f}"


def agrees(timing, ours):
    return timing.digest in (ours.digest, ours.digest_of_part)


def race(workloads, contestants, data):
    """Prints a table. Gives each workload's timings, and dbmine's lead over the fastest peer."""
    heading("workload", "least count", "result rows", *(f"{name}, ms" for name in contestants), "lead")
    results = {}
    for workload in workloads:
        timings = {name: measure(contestant, workload, data) for name, contestant in contestants.items()}
        ours = timings["db.sql"]
        if timings["dmql()"].digest != ours.digest:
            sys.exit(f"db.sql and dmql() differ on {workload.name}")
        finished = {name: timing for name, timing in timings.items() if isinstance(timing, Timing)}
        right = [timing.seconds for name, timing in finished.items() if name not in OURS and agrees(timing, ours)]
        if not right:
            sys.exit(f"No peer confirms the result on {workload.name}")
        cells = [
            milliseconds(timing.seconds) + " ≠" * (not agrees(timing, ours)) if name in finished else timing
            for name, timing in timings.items()
        ]
        results[workload] = finished, min(right) / ours.seconds
        line(workload.name, f"{workload.count:,}", f"{ours.rows:,}", *cells, f"{results[workload][1]:.1f}x")
    return results


def frequent(data, contestants):
    results = race(FREQUENT, contestants, data)
    print()
    for label, is_large in (("under", False), ("over", True)):
        leads = [lead for timings, lead in results.values() if (timings["db.sql"].rows > BOUND_BY_WRITING) == is_large]
        print(f"- Lead by geometric mean, {label} {BOUND_BY_WRITING:,} result rows: {geometric_mean(leads):.1f}x")
    largest = results[LARGEST][0]
    print(f"- Peak MiB on {LARGEST.name}:", ", ".join(f"{name} {each.peak_mib:,.0f}" for name, each in largest.items()))
    tenth = measure(CONTESTANTS["db.sql"], TENTH, data).seconds
    print(f"- {TENTH.name} takes {milliseconds(tenth)} ms; the largest takes {largest['db.sql'].seconds / tenth:.1f}x")


def condensed(data, contestants):
    for kind, lacking in (("closed", "mlxtend"), ("maximal", "rusket")):
        print(f"\n{kind.capitalize()} itemsets:")
        results = race(CONDENSED[kind], {name: each for name, each in contestants.items() if name != lacking}, data)
        print(f"\n- Lead by geometric mean: {geometric_mean(lead for _, lead in results.values()):.1f}x")


def pruning(data, _contestants):
    heading("statement", "result rows", "ms", "compared with", "ms", "ratio")
    for name, rows, seconds, other, other_seconds in pushed.rows(data):
        line(
            name,
            f"{rows:,}",
            milliseconds(seconds),
            other,
            milliseconds(other_seconds),
            f"{seconds / other_seconds:.2f}",
        )


def methods(_data, _contestants):
    heading(*every_method.COLUMNS)
    for cells in every_method.rows(arguments.methods):
        line(*cells)


def compiling(_data, _contestants):
    print(f"\n- The first run ever takes {every_method.first_run_seconds():.1f} s")


def training(_data, _contestants):
    heading("model", "FIND, ms", "CREATE MODEL, ms", "peer", "ms", "lead of FIND", "quality", "peer's")
    for name, peer, found, stored, theirs, *qualities in learning.training_rows():
        times = milliseconds(found), milliseconds(stored), peer, milliseconds(theirs), f"{theirs / found:.1f}x"
        line(name, *times, *(f"{each:.3f}" for each in qualities))


def scoring(data, _contestants):
    heading("model", "APPLY, ms", "macro, ms", "export and predict, ms")
    for name, *seconds in learning.scoring_rows():
        line(name, *map(milliseconds, seconds))
    heading("100 trees", "leaves", "ten rows in DuckDB's command, ms")
    for name, leaves, seconds in learning.stock_rows(data):
        line(name, f"{leaves:,}", milliseconds(seconds))


def accuracy(data, _contestants):
    cells = {}
    for file in quality.TABLES:
        for method, ours, theirs in quality.rows(data, file):
            cells.setdefault(method, {})[file] = f"{100 * ours:.1f} ({100 * (ours - theirs):+.1f})"
    heading("method", *(file.partition(".")[0] for file in quality.TABLES))
    for method, own in cells.items():
        line(method, *(own.get(file, "") for file in quality.TABLES))


def clustering(_data, _contestants):
    for races in (grouping.RACES, grouping.LIBRARY_RACES):
        heading("race", "db.sql, ms", "dmql(), ms", "peers, ms", "lead", "compared with the first peer")
        for name, stepwise, inline, peers in grouping.race_rows(races):
            times = ", ".join(f"{peer} {milliseconds(seconds)}" for peer, seconds, _ in peers)
            lead = min(seconds for _, seconds, _ in peers) / stepwise
            line(name, milliseconds(stepwise), milliseconds(inline), times, f"{lead:.1f}x", peers[0][2])


def outliers(data, _contestants):
    heading("method", *grouping.ODDS, "mean")
    for method, aucs in grouping.auc_rows(data, OUTLIER_METHODS):
        cells = [f"{ours:.3f}" + (f" ({theirs:.3f})" if theirs else "") for ours, theirs in aucs]
        line(method, *cells, f"{mean(ours for ours, _ in aucs):.3f}")


def description(_data, _contestants):
    against_peers(describing.rows(arguments.profiler))


def series(data, _contestants):
    for module in (trending, forecasting, matching):
        against_peers(module.rows(data))


def text(data, _contestants):
    against_peers(race for module in (texts, topics, opinions) for race in module.rows(data))


def against_peers(races):
    heading("race", "db.sql, ms", "dmql(), ms", "peer", "ms", "lead")
    for name, stepwise, inline, peer, seconds in races:
        times = milliseconds(stepwise), milliseconds(inline), peer, milliseconds(seconds)
        line(name, *times, f"{seconds / stepwise:.1f}x")


def sequential(data, _contestants):
    results = race(sequences.LOGS, sequences.CONTESTANTS, data)
    print(f"\n- Lead by geometric mean: {geometric_mean(lead for _, lead in results.values()):.1f}x")


def recommendations(data, _contestants):
    heading("race", "db.sql, ms", "quality", "peer", "ms", "its quality", "lead")
    for name, seconds, ours, peer, its_seconds, its in recommending.rows(data):
        times = milliseconds(seconds), f"{ours:.3f}", peer, milliseconds(its_seconds), f"{its:.3f}"
        line(name, *times, f"{its_seconds / seconds:.1f}x")


def on_spark(_data, _contestants):
    costs = "ns a row", "bytes shuffled a row"
    heading("race", "rows", "dbmine, s", *costs, "MLlib", "s", costs[1], "lead", "results")
    for name, rows, seconds, shuffled, peer, its_seconds, its_shuffled, verdict in spark.rows():
        ours = f"{seconds:.1f}", f"{seconds / rows * 1e9:,.0f}", f"{shuffled / rows:.1f}"
        theirs = peer, f"{its_seconds:.1f}", f"{its_shuffled / rows:.1f}"
        line(name, f"{rows:,}", *ours, *theirs, f"{its_seconds / seconds:.1f}x", verdict)


def past_memory(_data, _contestants):
    heading("statement", "result rows", "equal", "limited, s", "peak MiB", "unlimited, s", "peak MiB", "ratio")
    for name, rows, is_equal, seconds, peak, free_seconds, free_peak in memory.rows():
        figures = f"{seconds:.1f}", f"{peak:,.0f}", f"{free_seconds:.1f}", f"{free_peak:,.0f}"
        line(name, f"{rows:,}", "yes" if is_equal else "no", *figures, f"{seconds / free_seconds:.1f}x")


SECTIONS = {
    "methods": methods,  # first, as it forks, which is safe only before any library has started its threads
    "compiling": compiling,
    "frequent": frequent,
    "condensed": condensed,
    "pruning": pruning,
    "training": training,
    "scoring": scoring,
    "accuracy": accuracy,
    "clustering": clustering,
    "outliers": outliers,
    "description": description,
    "sequences": sequential,
    "series": series,
    "text": text,
    "memory": past_memory,
    "recommendations": recommendations,
    "spark": on_spark,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--without", action="append", default=[], choices=PEERS, help="leave a peer out")
    parser.add_argument("--profiler", help="a Python that has ydata-profiling")
    parser.add_argument("--methods", default="", help="a regular expression: time only the methods whose names have it")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; default: all")
    arguments = parser.parse_args()
    if not (arguments.data / "itemsets").is_dir():
        parser.error(f"{arguments.data} does not hold the data sets that docs/performance.md lists")
    every_method.compile_kernels()
    for section in sorted(arguments.sections or SECTIONS, key=list(SECTIONS).index):
        SECTIONS[section](
            arguments.data, {name: each for name, each in CONTESTANTS.items() if name not in arguments.without}
        )
