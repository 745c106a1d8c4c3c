"""Running scripts."""

import sys

from dbmine.cli.output import Writer
from dbmine.display.cells import printable
from dbmine.display.progress import ProgressLine
from dbmine.session import Session


def say(label: str, message: object) -> None:
    print(f"{label}:", printable(str(message), keep="\n\t"), file=sys.stderr)


def run_script(session: Session, script: str, write: Writer) -> None:
    line = ProgressLine(is_shown=sys.stderr.isatty())
    session.on_progress = line.update
    results = session.script(script, streams=True)
    while True:
        with line:
            result = next(results, None)
        if result is None:
            return
        write(result)
