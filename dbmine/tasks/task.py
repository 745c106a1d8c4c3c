"""What a task declares, what it is asked, and what it answers with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from dbmine.catalog.reading import Catalog, Model
from dbmine.errors import StatementError
from dbmine.language.syntax import ON_THE_RESULT, Clause, Find
from dbmine.language.tokens import Kind, end_of_path, tokenize
from dbmine.plan import Column, Routine, Step
from dbmine.prepare.groups import ROWS
from dbmine.prepare.types import is_number
from dbmine.tasks.pictures import CHART, VIEWS
from dbmine.tasks.settings import Setting

# The clauses that every task has, because they are planned around it.
UNIVERSAL_CLAUSES = frozenset(
    {
        Clause.AS,
        Clause.FOR_EACH,
        Clause.FROM,
        Clause.SUCH_THAT,
        Clause.USING,
        Clause.WITH,
        Clause.TOP,
        Clause.ORDER_BY,
        Clause.LIMIT,
    }
)


@dataclass(frozen=True)
class Request:
    """A statement that has passed its task's declaration."""

    find: Find
    task: "Task"
    algorithm: str
    settings: Mapping[str, Any]  # every declared one; None if it is not given and has no default
    top: int | None
    columns: Mapping[Clause, tuple[Column, ...]] = field(default_factory=dict)  # of the step `_rows`
    is_stored: bool = False  # under CREATE MODEL: the plan has a step `_model_…` for each table that the model needs
    from_columns: tuple[Column, ...] = ()  # under CREATE MODEL: all that the tables of FROM have
    given_catalog: Catalog | None = None
    rows: str = ROWS  # the step that has the cases: another if they are series, made of several rows each
    picture: str | None = None  # one of the task's `pictures`; `find` then displays the table that it is drawn from
    ask: Callable[[str], bool] = lambda _: False  # for the truth of `table_test`, bound where the statement stands

    @property
    def catalog(self) -> Catalog:
        assert self.given_catalog
        return self.given_catalog

    @property
    def model(self) -> Model:
        assert self.find.model
        return self.catalog.open(self.find.model)

    @property
    def table_test(self) -> str:
        """SQL that is constant once bound: whether FROM names a table, and DuckDB keeps the order of its rows.

        The catalog cannot tell, as a CTE, a temporary view or a Python variable may have a table's name. Only in a
        table does a `rowid` hide the alias.
        """
        table = end_of_path(tokenize(self.find.tables)[1:])
        is_name = table is not None and table.kind is not Kind.STRING
        if not is_name or self.find.nested or self.find.grouping or self.find.listed(Clause.FOR_EACH):
            return "false"
        rowid = f"SELECT _id FROM (SELECT false AS rowid, rowid AS _id\n{self.find.tables}\n)"
        return f"(typeof(({rowid})) = 'BIGINT' AND current_setting('preserve_insertion_order'))"

    @cached_property
    def scans_a_table(self) -> bool:
        """Any other source may be slow to read, give other rows each time, or be a stream that can be read once."""
        return self.ask(self.table_test) and self.catalog.is_table(tokenize(self.find.tables)[-1].identifier)

    @property
    def display(self) -> str | None:
        given = self.find.words.get(Clause.DISPLAY_AS)
        return given.text.lower() if given else None

    def listed(self, clause: Clause) -> tuple[Column, ...]:
        return self.columns.get(clause, ())

    def single(self, clause: Clause) -> Column | None:
        return next(iter(self.listed(clause)), None)

    def number(self, clause: Clause) -> Column | None:
        column = self.single(clause)
        if column and not is_number(column.type):
            raise self.refuse(f"{clause.value} needs a number, and {column.name} is {column.type}.", clause)
        return column

    @property
    def top_measure(self) -> str | None:
        """What TOP ranks by, in lower case, and by its own name if ANALYZE gives it another."""
        aliases = {each.alias.lower(): each.text for each in self.find.listed(Clause.ANALYZE) if each.alias}
        given = [each.text.strip('"').lower() for each in self.find.listed(Clause.TOP)]
        return aliases.get(given[0], given[0]).lower() if given else None

    def is_given(self, setting: str) -> bool:
        return any(word.text.lower() == setting for word, _ in self.find.settings)

    def mentions(self) -> list[str]:
        """The measures that the statement names, or nearly names, so that DuckDB can offer them."""
        names = {name.lower() for clause in ON_THE_RESULT for each in self.find.listed(clause) for name in each.names}
        near = {match for name in names for match in get_close_matches(name, self.task.measures, 1, 0.7)}
        return sorted(near - {column.name.lower() for column in self.listed(Clause.FOR_EACH)})

    def refuse_clash(self, columns: Sequence[str], advice: str = "Write WITH prefix 'x_'.") -> None:
        """Of a result that has the user's columns and added ones."""
        seen = {"_group", "_place"}
        for column in columns:
            if column.lower() in seen:
                way_out = "Rename it in a subquery." if column.startswith("_") else advice
                raise self.refuse(f"The result has a column {column} already. {way_out}", Clause.FROM)
            seen.add(column.lower())

    def refuse(self, message: str, about: Clause | str) -> StatementError:
        """An error that points at a clause or a setting."""
        places = {word.text.lower(): word.position for word, _ in self.find.settings}
        position = places.get(about) if isinstance(about, str) else self.find.clauses.get(about)
        return StatementError(message, self.find.position if position is None else position)


@dataclass(frozen=True)
class Findings:
    """A task's steps, which begin by reading `_rows`. The last has `_group` and the task's result columns."""

    steps: tuple[Step, ...]
    notices: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()  # for EXPLAIN
    ties: tuple[str, ...] = ()  # ORDER BY terms that go between TOP's measure and the task's ranking
    cut_groups: str | None = None  # a query for each `_group` of which only the best results were found
    columns: tuple[str, ...] | None = None  # of this statement's result, if not all that the task declares
    ranking: tuple[str, ...] | None = None  # in place of the task's
    are_rows: bool = False  # it has the input's rows, which stay in their order and may have the columns of FOR EACH
    has_analysis: bool = False  # the columns include those of ANALYZE
    has_top: bool = False  # the steps have applied TOP in their own way
    surveys_rows: bool = False  # its result comes from one reading of ROWS, which other readings only steer
    knowledge: str | None = None  # under CREATE MODEL, what the model is; None if there can be none
    key: tuple[str, ...] | None = None  # the plan's, if that is not PER


@dataclass(frozen=True)
class Task:
    """Checks of a statement, "did you mean", HELP and the reference pages all come from this declaration."""

    phrases: tuple[str, ...]  # the first is its name
    help: str
    example: str
    clauses: Mapping[Clause, str]  # beyond the universal ones, each with what it means here
    settings: tuple[Setting, ...]
    algorithms: Mapping[str, str]  # the first is the default
    columns: Mapping[str, str]  # of the result
    ranking: tuple[str, ...]  # ORDER BY terms that put the best row first, and leave no ties
    is_ranked: bool  # whether the result comes in that order even without TOP
    routines: tuple[Routine, ...]
    plan: Callable[[Request], Findings]
    measures: Mapping[str, str] = field(default_factory=dict)  # columns that the plan adds if `request.mentions` them
    lowest_first: frozenset[str] = frozenset()  # the measures of which less is better
    displays: Mapping[str, str] = field(default_factory=dict)  # of DISPLAY AS
    lacks: frozenset[Clause] = frozenset()  # universal clauses that it refuses
    takes_whole_rows: bool = False  # other clauses take no column from RELATED TO, and any column can be a measure
    keeps_rows: bool = False  # ROWS has a `_row` number, and the input's own columns are listed under FROM
    is_numbered: bool = False  # ROWS has a `_row` number
    aggregates: bool = False  # ANALYZE is about the input's rows: the arguments are listed under it
    can_roll: bool = False  # ROLL UP and DRILL DOWN apply to it
    is_evaluable: bool = False  # it plans EVALUATE FIND too
    algorithm_for: Callable[[Mapping[str, Any]], str | None] = lambda _: None  # the default, where settings change it

    @property
    def name(self) -> str:
        return self.phrases[0].upper()

    @property
    def pictures(self) -> dict[str, str]:
        """What may follow DISPLAY AS to get a picture, each with what it shows."""
        views = VIEWS.get(self.name, ())
        named = {view.name: view.help for view in reversed(views) if view.name != CHART}
        return {CHART: "the picture that suits the result", **dict(reversed(named.items()))} if views else {}
