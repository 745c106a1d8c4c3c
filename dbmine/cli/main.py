"""The command's options, and how it ends."""

import atexit
import gc
import os
import re
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import click
import duckdb

from dbmine.cli import spark
from dbmine.cli.output import destination
from dbmine.cli.run import run_script, say
from dbmine.display.formats import FORMATS
from dbmine.errors import Error, Notice
from dbmine.persisting import store, uninstall
from dbmine.session import Session, connect

_INTERRUPTED = 130


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("database", default=":memory:")
@click.option("-c", "--command", "statements", metavar="STATEMENTS", multiple=True, help="Run these statements.")
@click.option(
    "-f", "--file", "script", metavar="SCRIPT", type=click.File("rb"), help="Run the statements in this file."
)
@click.option(
    "--format", "format_name", type=click.Choice(list(FORMATS)), help="Default: by the name of FILE, or table."
)
@click.option(
    "-o", "--output", metavar="FILE", type=click.Path(dir_okay=False, path_type=Path), help="Write results here."
)
@click.option("--readonly", is_flag=True, help="Open the database without the right to change it.")
@click.option("--spark", "master", metavar="MASTER", help="Mine on Spark, as on local[4]. DATABASE keeps the models.")
@click.option("--install", "action", flag_value="install", help="Store the plain-SQL macros in the database, and end.")
@click.option("--uninstall", "action", flag_value="uninstall", help="Remove them, and end.")
@click.option("--ui", "action", flag_value="ui", help="Open the workbench in a browser.")
@click.version_option(package_name="dbmine")
def main(
    database: str,
    statements: tuple[str, ...],
    script: BinaryIO | None,
    format_name: str | None,
    output: Path | None,
    readonly: bool,
    master: str | None,
    action: str | None,
) -> None:
    """Mine data in DuckDB with DMQL and SQL.

    With neither -c nor -f, reads standard input, or opens a shell on a terminal. Try: dbmine -c HELP
    """
    if statements and script:
        raise click.UsageError("Give -c or -f, not both.")
    if action and (statements or script or output or format_name):
        raise click.UsageError(f"--{action} goes with no statements and no output.")
    if action and master:
        raise click.UsageError(f"--{action} is for DuckDB, and goes with no --spark.")
    if action in ("install", "uninstall") and not os.path.isfile(database):
        raise click.UsageError(f"--{action} needs a database file, and there is none named {database}.")
    # Loading numba makes many objects and little garbage. Collecting it, now or at exit, takes a fifth of a short run.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    warnings.simplefilter("always", Notice)
    warnings.showwarning = lambda message, *_, **__: say("Notice", message)
    try:
        if action:
            _act(action, database, readonly)
            return
        is_shell = not statements and not script and sys.stdin.isatty()
        texts = statements if statements or is_shell else (_read(script or sys.stdin.buffer),)
        if output and _is_named(output, database, script.name if script else "", *_strings(texts)):
            raise click.UsageError(f"-o would overwrite {output}, which this command reads.")
        with _session(database, readonly, master) as session, destination(output, format_name) as writer:
            write = spark.fetching(session, writer) if master else writer
            if is_shell:
                from dbmine.cli.shell import shell

                shell(session, write)
            for text in texts:
                run_script(session, text, write)
    except KeyboardInterrupt:
        say("Error", "Interrupted.")
        os._exit(_INTERRUPTED)  # without waiting for a thread that is compiling
    except BrokenPipeError:
        raise  # click ends quietly, as when the reader is `head`
    except (Error, duckdb.Error, OSError, UnicodeEncodeError) as error:
        say("Error", error)
        sys.exit(1)


def _session(database: str, readonly: bool, master: str | None) -> Session:
    return connect(spark.started(master), readonly, models=database) if master else connect(database, readonly)


def _act(action: str, database: str, readonly: bool) -> None:
    if action == "ui":
        from dbmine.cli.workbench import serve

        serve(database, readonly)
        return
    with connect(database, readonly) as session:
        (store if action == "install" else uninstall)(session.connection)


def _strings(texts: Sequence[str]) -> list[str]:
    return [string for text in texts for string in re.findall(r"""(?=['"]([^'"\0\n]{1,255})['"])""", text)]


def _is_named(path: Path, *names: str) -> bool:
    return os.path.realpath(path) in map(os.path.realpath, filter(None, names))


def _read(script: BinaryIO) -> str:
    try:
        return script.read().decode("utf-8-sig")
    except UnicodeDecodeError as failure:
        raise Error(f"{script.name} is not in UTF-8 (see byte {failure.start}). Save it as UTF-8.") from None
