"""Running scripts, and the shell."""

import sys
from contextlib import suppress

import duckdb

from dbmine.cli.output import Writer
from dbmine.display.cells import printable
from dbmine.display.progress import ProgressLine
from dbmine.errors import Error
from dbmine.language.tokens import tokenize
from dbmine.session import Session


def say(label: str, message: object) -> None:
    print(f"{label}:", printable(str(message), keep="\n\t"), file=sys.stderr)


def run_script(session: Session, script: str, write: Writer) -> None:
    line = ProgressLine(is_shown=sys.stderr.isatty())
    session.on_progress = line.update
    results = session.script(script)
    while True:
        with line:
            result = next(results, None)
        if result is None:
            return
        write(result)


def shell(session: Session, write: Writer) -> None:
    with suppress(ImportError):
        import readline  # noqa: F401  # gives `input` editing and history
    print("End a statement with ;   HELP; lists what there is.   Ctrl-D leaves.", file=sys.stderr)
    while True:
        try:
            script = input("dbmine> ")
            if script.strip(" ;").lower() in ("exit", "quit"):
                return
            while not _is_complete(script):
                script += "\n" + input("   ...> ")
            run_script(session, script, write)
        except EOFError:
            return
        except KeyboardInterrupt:
            print("\nInterrupted.", file=sys.stderr)
        except (Error, duckdb.Error) as error:
            say("Error", error)


def _is_complete(script: str) -> bool:
    try:
        tokens = tokenize(script)
    except Error:
        return False
    return not tokens or tokens[-1].word == ";"
