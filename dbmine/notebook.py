"""DMQL in a notebook: the magics %dmql and %%dmql."""

import importlib.util
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import duckdb

from dbmine.display.cells import printable
from dbmine.display.html_table import html_table
from dbmine.display.progress import NotebookProgress, ProgressLine
from dbmine.errors import Error, Notice, did_you_mean, located
from dbmine.language.tokens import Kind, tokenize
from dbmine.runners.client import Relation
from dbmine.session import Session, connect

_SHOWN_ROWS = 50
_OPTIONS = {"db": True, "into": True, "as": True, "readonly": False, "close": False}  # whether each takes a value
_OPTION = re.compile(r"\s*--(\w+)")
_VALUE = re.compile(r"""(?:=|\s+)(?!--)(?:"([^"]*)"|'([^']*)'|(\S+))""")
_FORMS: dict[str, tuple[str, Callable[[Relation], object]]] = {  # the library that each needs, and how it is made
    "relation": ("duckdb", lambda rows: rows),
    "pandas": ("pandas", Relation.df),
    "polars": ("polars", Relation.pl),
    "arrow": ("pyarrow", Relation.to_arrow_table),
}


def load(ipython: Any) -> None:
    magic = _Magic(ipython)

    def dmql(line: str, cell: str | None = None, local_ns: Mapping[str, Any] | None = None) -> object:
        """Run DMQL and SQL. The notebook's data frames are tables, and $name is the value of a variable.

        --db DATABASE   a file, or a variable with a session or a connection; it holds for later cells too
        --readonly      open that file without the right to change it
        --into NAME     keep the last result in this variable, and do not show it
        --as FORM       relation (the default), pandas, polars or arrow
        --close         close the database afterwards, so that other programs can open it
        """
        with _without_traceback(), _plain_notices():
            return magic.run(line, cell, local_ns or {})

    from IPython.core.magic import needs_local_scope, no_var_expand

    # Without no_var_expand, IPython would paste the values of $name and {name} into the statement's text.
    ipython.register_magic_function(no_var_expand(needs_local_scope(dmql)), "line_cell", "dmql")
    ipython.display_formatter.formatters["text/html"].for_type(Relation, lambda rows: html_table(rows, _SHOWN_ROWS))


class _Magic:
    """Sessions stay open, because relations and temporary tables of earlier cells live in them."""

    def __init__(self, ipython: Any) -> None:
        self.ipython = ipython
        self.sessions: dict[object, Session] = {}
        self.current: Session | None = None

    def run(self, line: str, cell: str | None, local: Mapping[str, Any]) -> object:
        options, rest = _options(line)
        text = "\n".join(part for part in (rest, cell) if part)
        convert = _converter(options)
        if "db" in options:
            self.current = self.session(options["db"], "readonly" in options, {**self.ipython.user_ns, **local})
        session = self.current = self.current or self.session(":memory:", False, {})
        try:
            result = self.last_result(session, text, local) if text.strip() else None
            if result is not None and "as" in options:
                result = convert(result if isinstance(result, Relation) else result.rows)
        finally:
            if "close" in options:
                self.close(session)
        if "into" not in options:
            return result
        if result is None:
            raise Error(f"No statement here gives rows to keep in {options['into']}.")
        self.ipython.user_ns[options["into"]] = result
        return None

    def session(self, database: str, is_readonly: bool, variables: Mapping[str, Any]) -> Session:
        given = variables.get(database, database)
        if isinstance(given, Session | duckdb.DuckDBPyConnection):
            if is_readonly:
                raise Error(f"--readonly applies to a file, and {database} is open already.")
            if isinstance(given, Session):
                return given
            key: object = id(given)
        elif not isinstance(given, str | os.PathLike):
            raise Error(f"--db needs a file, a session or a connection, and {database} is a {type(given).__name__}.")
        elif database.isidentifier() and database not in variables and not os.path.exists(database):
            raise Error(f"There is no variable or file {database}. For a new file, write --db {database}.duckdb.")
        else:
            given = os.path.expanduser(given)
            key = (os.path.realpath(given), is_readonly)
            if (os.path.realpath(given), not is_readonly) in self.sessions:
                raise Error(f"{given} is open {'without' if is_readonly else 'with'} --readonly. First --close it.")
        if key not in self.sessions:
            self.sessions[key] = connect(given, is_readonly)
        return self.sessions[key]

    def close(self, session: Session) -> None:
        """What the user opened is theirs to close."""
        if session in self.sessions.values():
            session.close()
        self.sessions = {key: each for key, each in self.sessions.items() if each is not session}
        self.current = None

    def last_result(self, session: Session, text: str, local: Mapping[str, Any]) -> Any:
        """Results before the last are shown on the way."""
        from IPython.display import display

        variables = self.ipython.user_ns
        bar = NotebookProgress() if hasattr(self.ipython, "kernel") else ProgressLine(sys.stderr.isatty())
        # A session looks for data frames in the frame that calls it, so call it from one that has the user's variables.
        call = {"_dbmine": (session, text, _parameters(text, {**variables, **local}))}
        results = eval("_dbmine[0].script(*_dbmine[1:])", variables, {**local, **call})
        last, listener, session.on_progress = None, session.on_progress, bar.update
        try:
            with bar:
                for result in results:
                    if last is not None:
                        display(last)  # type: ignore[no-untyped-call]
                    last = result
        finally:
            session.on_progress = listener
        return last


def _options(line: str) -> tuple[dict[str, str], str]:
    """The options that begin a line, and the rest of it."""
    options, at = {}, 0
    while option := _OPTION.match(line, at):
        word, at = option[1], option.end()
        if word not in _OPTIONS:
            known = [f"--{each}" for each in _OPTIONS]
            advice = did_you_mean(f"--{word}", known, 0.7) or f" It has {', '.join(known)}."
            raise Error(f"%dmql has no option --{word}.{advice}")
        options[word] = ""
        if _OPTIONS[word]:
            if not (value := _VALUE.match(line, at)):
                raise Error(f"--{word} needs a value.")
            options[word], at = value[1] or value[2] or value[3] or "", value.end()
    if not options.get("into", "name").isidentifier():
        raise Error(f"--into needs the name of a variable, not {options['into']}.")
    if "readonly" in options and "db" not in options:
        raise Error("--readonly goes with --db.")
    return options, line[at:].strip()


def _converter(options: Mapping[str, str]) -> Callable[[Relation], object]:
    form = options.get("as", "relation").lower()
    if form not in _FORMS:
        raise Error(f"--as takes {', '.join(_FORMS)}, not {form}.")
    library, convert = _FORMS[form]
    if not importlib.util.find_spec(library):
        raise Error(f"--as {form} needs {library}. Run: %pip install {library}")
    return convert


def _parameters(text: str, variables: Mapping[str, Any]) -> dict[str, object]:
    values: dict[str, object] = {}
    with located(text):
        for token in tokenize(text):
            if token.kind is not Kind.PARAMETER:
                continue
            name = token.text[1:]
            if name not in variables:
                advice = did_you_mean(name, variables, 0.75)
                raise Error(f"{token.text} is not the name of a variable of this notebook.{advice}", token.start)
            if values.setdefault(name.lower(), variables[name]) is not variables[name]:
                raise Error(f"{token.text} differs from another parameter only in case. Rename one.", token.start)
    return values


@contextmanager
def _without_traceback() -> Iterator[None]:
    """The exception is still raised, so that it can be caught and so that it stops a run of all cells."""
    try:
        yield
    except (Error, duckdb.Error, KeyboardInterrupt) as error:
        message = "Interrupted." if isinstance(error, KeyboardInterrupt) else f"Error: {error}"
        vars(error)["_render_traceback_"] = lambda: [printable(message, keep="\n\t")]
        raise


@contextmanager
def _plain_notices() -> Iterator[None]:
    usual = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if issubclass(category, Notice):
            print("Notice:", printable(str(message), keep="\n\t"))
        else:
            usual(message, category, *place, **more)

    warnings.showwarning = show
    try:
        yield
    finally:
        warnings.showwarning = usual
