"""Mines rules on a standalone Spark of two workers on this machine, kills one midway, and compares the rules."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import pyspark

import dbmine
from benchmarks.spark import baskets, spark_on, store

ROWS = 2_000_000
STATEMENT = "FIND ASSOCIATION RULES RELATED TO item PER basket FROM sales WITH count 100, confidence 0.5"
JOBS_BEFORE = 3  # by then the rows are read, shuffled and cached, so the worker takes some of each with it
HOST = "127.0.0.1"


def free_port():
    with socket.create_server((HOST, 0)) as server:
        return server.getsockname()[1]


def start(stack, folder, kind, *arguments):
    """In a process group of its own, which has a worker's executor too."""
    home = Path(pyspark.__file__).parent
    command = [home / "bin/spark-class", f"org.apache.spark.deploy.{kind}", "--host", HOST, "--webui-port", "0"]
    settings = {
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": HOST,
        "SPARK_LOCAL_DIRS": folder,
        "SPARK_WORKER_DIR": tempfile.mkdtemp(dir=folder),
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
    }
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([*command, *arguments], env=os.environ | settings, start_new_session=True, **quiet)
    stack.callback(kill, process)
    return process


def kill(process):
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_until(is_so, what):
    deadline = time.monotonic() + 300
    while not is_so():
        if time.monotonic() > deadline:
            sys.exit(f"Gave up waiting for {what}")
        time.sleep(0.02)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def rules_of(table):
    return sorted(
        zip(*(table[each].to_pylist() for each in ("antecedent", "consequent", "count", "lift")), strict=True)
    )


def main():
    sales, port = baskets(ROWS), free_port()
    expected = rules_of(dbmine.connect().sql(STATEMENT).to_arrow_table())
    with ExitStack() as stack:
        folder, master = stack.enter_context(tempfile.TemporaryDirectory()), f"spark://{HOST}:{port}"
        start(stack, folder, "master.Master", "--port", str(port))
        wait_until(lambda: is_listening(port), "the master")
        workers = [start(stack, folder, "worker.Worker", "--cores", "1", "--memory", "1g", master) for _ in range(2)]
        spark = stack.enter_context(spark_on(master, {"spark.driver.memory": "1g"}))
        context = spark.sparkContext

        def executors():
            return context._jsc.sc().statusStore().executorList(True).size() - 1  # the driver is listed too

        wait_until(lambda: executors() == 2, "two executors")
        store(spark, sales, Path(folder, "sales"), "sales")
        jobs = context.statusTracker().getJobIdsForGroup
        first = len(jobs())
        mining = stack.enter_context(ThreadPoolExecutor(1)).submit(dbmine.connect(spark).sql, STATEMENT)
        wait_until(lambda: mining.done() or len(jobs()) > first + JOBS_BEFORE, "the mining")
        if mining.done():
            sys.exit(f"The mining ended before a worker was killed: {mining.exception()}")
        kill(workers[0])
        frame = mining.result()
        print(f"Killed a worker in job {JOBS_BEFORE + 1} of {len(jobs()) - first}; executors left: {executors()}.")
        if rules_of(frame.toArrow()) != expected or executors() != 1:
            sys.exit("The rules differ, or no executor was lost")
        print(f"The {len(expected):,} rules of {len(sales):,} rows are those that DuckDB alone finds.")


if __name__ == "__main__":
    main()
