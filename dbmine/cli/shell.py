"""The shell: editing over several lines, with history, colours and completion."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import click
import duckdb
from prompt_toolkit import PromptSession
from prompt_toolkit.application import create_app_session
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.formatted_text.utils import split_lines
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.lexers import Lexer
from prompt_toolkit.output import create_output
from prompt_toolkit.utils import is_dumb_terminal

from dbmine.cli.completion import STATEMENTS, completions, names_in, readable_tokens
from dbmine.cli.output import Writer
from dbmine.cli.run import run_script, say
from dbmine.display.cells import printable
from dbmine.errors import Error
from dbmine.language.syntax import Clause
from dbmine.language.tokens import Kind, tokenize
from dbmine.session import Session
from dbmine.tasks.registry import TASKS

_PHRASES = (*STATEMENTS, "MINE", *(each.value for each in Clause), *(each for task in TASKS for each in task.phrases))
_KEYWORDS = frozenset(" ".join(_PHRASES).upper().split())
_KEYWORD = "bold ansiblue"
_STYLES = {Kind.KEYWORD: _KEYWORD, Kind.STRING: "ansigreen", Kind.NUMBER: "ansimagenta", Kind.PARAMETER: "ansicyan"}
_SECRET = re.compile(r"(?i)secret|password|_key\b|token|://[^/\s]*:[^/\s]*@")
_WITHOUT_AN_END = re.compile(r"(?i)\s*(exit|quit|help[\w ]*)\s*")


def shell(session: Session, write: Writer) -> None:
    print("End a statement with ;   Tab completes.   HELP lists what there is.   Ctrl-D leaves.", file=sys.stderr)
    with create_app_session(output=create_output(always_prefer_tty=True)):  # a pipe or a file gets only results
        prompt = _prompt(session.connection)
        while True:
            try:
                script = prompt.prompt()
            except KeyboardInterrupt:
                continue
            except EOFError:
                return
            if script.strip("; \n").lower() in ("exit", "quit"):
                return
            if script.strip():
                _run(session, script, write)


def _prompt(connection: duckdb.DuckDBPyConnection) -> PromptSession[str]:
    prompt: PromptSession[str] = PromptSession(
        "dbmine> ",
        multiline=True,
        prompt_continuation="   ...> ",
        history=_history(),
        lexer=_Colours(),
        completer=_Completer(connection),
        complete_while_typing=False,
    )
    prompt.key_bindings = keys = KeyBindings()
    is_ready = Condition(
        lambda: prompt.default_buffer.complete_state is None and _is_complete(prompt.default_buffer.text)
    )
    keys.add("enter", filter=is_ready)(lambda _: prompt.default_buffer.validate_and_handle())
    is_chosen = Condition(lambda: prompt.default_buffer.complete_state is not None)
    keys.add("enter", filter=is_chosen)(lambda _: prompt.default_buffer.insert_text(" "))
    # A dumb terminal can show no completion, and does not tell pasted text from keys.
    keys.add("tab", filter=is_dumb_terminal())(lambda _: prompt.default_buffer.insert_text("\t"))
    return prompt


def _run(session: Session, script: str, write: Writer) -> None:
    start = time.perf_counter()
    try:
        run_script(session, script, write)
        sys.stdout.flush()
        print(f"{time.perf_counter() - start:,.3f} s", file=sys.stderr)
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
    except (Error, duckdb.Error) as error:
        say("Error", error)


def _is_complete(script: str) -> bool:
    try:
        tokens = tokenize(script)
    except Error:
        return False
    return not tokens or tokens[-1].word == ";" or bool(_WITHOUT_AN_END.fullmatch(script))


class _PrivateHistory(FileHistory):
    def store_string(self, string: str) -> None:
        if not _SECRET.search(string):
            super().store_string(string)


def _history() -> History:
    path = Path(click.get_app_dir("dbmine"), "history")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
    except OSError:
        return InMemoryHistory()
    return _PrivateHistory(path)


class _Colours(Lexer):
    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        pieces: StyleAndTextTuples = []
        end = 0
        for token in readable_tokens(document.text):
            style = _KEYWORD if token.word in _KEYWORDS else _STYLES.get(token.kind, "")
            pieces += [("ansibrightblack", document.text[end : token.start]), (style, token.text)]
            end = token.end
        return list(split_lines([*pieces, ("ansibrightblack", document.text[end:])])).__getitem__


class _Completer(Completer):
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        offers = completions(document.text_before_cursor, document.text_after_cursor, names_in(self._connection))
        for typed, text, meaning in offers:
            yield Completion(text, -typed, printable(text), printable(meaning))
