"""What can come next in a statement that is being typed, from the declarations and the catalog."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain

import duckdb

from dbmine.errors import Error
from dbmine.language.syntax import ON_THE_RESULT, Clause, Verb
from dbmine.language.tokens import Kind, Token, tokenize
from dbmine.language.verbs import FIND
from dbmine.quoting import name
from dbmine.tasks.registry import MODEL_TASKS, TASKS
from dbmine.tasks.task import UNIVERSAL_CLAUSES, Task

STATEMENTS = (
    *(verb.value for verb in Verb),
    *("CREATE MODEL", "REFRESH MODEL", "REFRESH MODELS", "DROP MODEL", "DEFINE HIERARCHY", "DROP HIERARCHY"),
    *("ROLL UP ON", "DRILL DOWN ON", "EXPLAIN", "HELP", "SELECT", "FROM", "CREATE TABLE", "SHOW TABLES", "DESCRIBE"),
)
_SQL = ("FROM", "WHERE", "GROUP BY", "ORDER BY", "LIMIT", "JOIN")
_CLOSED_COMMENTS = re.compile(r"(?s)\A(\s|--[^\n]*\n|/\*.*?\*/)*")
Offer = tuple[str, str]  # a text, and what it means


@dataclass
class Names:
    columns: dict[str, dict[str, str]] = field(default_factory=dict)  # each table's, with their types
    models: list[str] = field(default_factory=list)
    hierarchies: list[str] = field(default_factory=list)


def names_in(connection: duckdb.DuckDBPyConnection) -> Names:
    names = Names()
    with suppress(duckdb.Error):  # as in a transaction that has failed
        rows = connection.sql("""
            SELECT schema_name = 'dbmine', table_name, column_name, data_type FROM duckdb_columns()
            WHERE NOT internal AND database_name IN (current_database(), 'temp')
              AND schema_name IN (current_schema(), 'main', 'dbmine')
        """).fetchall()
        for is_ours, table, column, type_name in rows:
            if not is_ours:
                names.columns.setdefault(table, {})[column] = type_name
            elif table in ("models", "hierarchies") and column == "name":
                setattr(
                    names, table, [each for (each,) in connection.sql(f"SELECT name FROM dbmine.{table}").fetchall()]
                )
    return names


def readable_tokens(text: str) -> list[Token]:
    """Those before any quote or comment that is still open."""
    try:
        return tokenize(text)
    except Error as error:
        return readable_tokens(text[: error.position or 0])


def completions(before: str, after: str, names: Names) -> Iterator[tuple[int, str, str]]:
    """For the text on each side of the cursor: how many characters to replace, by what, and what that means."""
    start = _name_start(before)
    if start is None:
        return
    closing = '"' if before[start:].startswith('"') and after.startswith('"') else ""
    after = after.removeprefix(closing)
    tokens = readable_tokens(before[:start])
    tokens = tokens[max((at + 1 for at, token in enumerate(tokens) if token.word == ";"), default=0) :]
    mentioned = {token.identifier.lower() for token in (*tokens, *readable_tokens(after.partition(";")[0]))}
    bare = {*names.columns, *chain(*names.columns.values()), *names.models, *names.hierarchies}
    seen = set()
    for back in (2, 1, 0):  # a phrase may have begun some words ago
        if back > len(tokens) or not all(token.is_word for token in tokens[len(tokens) - back :]):
            continue
        begin = tokens[-back].start if back else start
        typed = " ".join([*(token.text for token in tokens[len(tokens) - back :]), before[start:]]).lower()
        for text, meaning in _offers(tokens[: len(tokens) - back], mentioned, names):
            if typed.startswith('"') and text in bare:
                text = name(text)
            is_match = text.lower().startswith(typed) or text.lower().startswith(f'"{typed}')
            if is_match and text not in seen and not (back and text.startswith('"')):
                seen.add(text)
                yield len(before) - begin, text.removesuffix(closing), meaning
        if seen:
            return


def _name_start(before: str) -> int | None:
    """Where the name at the end begins. There is none in a string or a comment, or after a closing quote."""
    tokens = readable_tokens(before)
    rest = _CLOSED_COMMENTS.sub("", before[tokens[-1].end if tokens else 0 :])
    if rest:
        return len(before) - len(rest) if rest.startswith('"') else None
    return None if before.endswith(('"', "'")) else len(re.sub(r"\w*\Z", "", before))


def _offers(tokens: list[Token], mentioned: set[str], names: Names) -> Iterable[Offer]:
    words = [token.word for token in tokens]
    if not words or words == ["EXPLAIN"]:
        return [(each, "") for each in STATEMENTS]
    if words[-1] in FIND or words == ["HELP"]:
        return [(task.name, task.help) for task in TASKS]
    if words[-1] in ("MODEL", "HIERARCHY"):
        return [
            (_spelt(each), words[-1].lower()) for each in (names.models if words[-1] == "MODEL" else names.hierarchies)
        ]
    if words[-1] in ("FROM", "JOIN", "DESCRIBE", "SUMMARIZE") or words[-3::2] in (["MODEL", "TO"], ["MODEL", "ON"]):
        return [(_spelt(table), "table") for table in names.columns]
    task, clause = _task(words), _clause(words)
    if task and (own := _declared(task, clause, words[-1])) is not None:
        return own
    tables = [table for table in names.columns if table.lower() in mentioned] or names.columns
    columns = [(_spelt(column), kind) for table in tables for column, kind in names.columns[table].items()]
    if not task:
        return [*columns, *((each, "") for each in _SQL)]
    columns = [*{**task.columns, **task.measures}.items(), *columns] if clause in ON_THE_RESULT else columns
    clauses = {each: "" for each in Clause if each in UNIVERSAL_CLAUSES - task.lacks} | dict(task.clauses)
    keywords = [*((each.value, meaning) for each, meaning in clauses.items()), ("WHERE", ""), ("GROUP BY", "")]
    return keywords if clause in (None, Clause.WITH, Clause.USING, Clause.DISPLAY_AS) else [*columns, *keywords]


def _declared(task: Task, clause: Clause | None, last: str) -> Iterable[Offer] | None:
    """Where only a word of the declaration can come."""
    if clause is Clause.WITH and last in ("WITH", ","):
        return [(setting.name, setting.help) for setting in task.settings]
    if clause is Clause.USING and last == "USING":
        return task.algorithms.items()
    if clause is Clause.DISPLAY_AS and last == "AS":
        return task.displays.items()
    return None


def _task(words: list[str]) -> Task | None:
    text = f" {' '.join(words)} "
    leads = {f" {verb} {phrase.upper()} ": task for task in TASKS for phrase in task.phrases for verb in FIND}
    leads |= {f" {verb.value} ": task for verb, task in MODEL_TASKS.items()}
    last = max(leads, key=lambda lead: (text.rfind(lead), len(lead)))
    return leads[last] if last in text else None


def _clause(words: list[str]) -> Clause | None:
    text = f" {' '.join(words)} "
    ends = {each: text.rfind(f" {each.value} ") for each in Clause if each is not Clause.AS}
    last = max(ends, key=lambda each: (ends[each], len(each.value)))
    return last if ends[last] >= 0 else None


def _spelt(own: str) -> str:
    is_bare = re.fullmatch(r"[A-Za-z_]\w*", own) and tokenize(own)[0].kind is Kind.NAME
    return own if is_bare else name(own)
