"""The syntax tree. Every position counts characters from the start of the script."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from fractions import Fraction
from typing import NamedTuple


class Clause(Enum):
    """A clause of FIND, with its words."""

    AS = "AS"
    RELATED_TO = "RELATED TO"
    LABELED_BY = "LABELED BY"
    ACCORDING_TO = "ACCORDING TO"
    PER = "PER"
    OVER = "OVER"
    FOR_EACH = "FOR EACH"
    FOR = "FOR"
    IN_CONTRAST_TO = "IN CONTRAST TO"
    WEIGHTED_BY = "WEIGHTED BY"
    FROM = "FROM"
    USE_HIERARCHY = "USE HIERARCHY"
    MATCHING = "MATCHING"
    SUCH_THAT = "SUCH THAT"
    USING = "USING"
    WITH = "WITH"
    ANALYZE = "ANALYZE"
    TOP = "TOP"
    DISPLAY_AS = "DISPLAY AS"
    ORDER_BY = "ORDER BY"
    LIMIT = "LIMIT"


class Verb(Enum):
    """The first words of a statement that gives a relation, and can stand wherever a SELECT can."""

    FIND = "FIND"
    EVALUATE = "EVALUATE FIND"
    APPLY = "APPLY MODEL"
    EVALUATE_MODEL = "EVALUATE MODEL"
    DESCRIBE = "DESCRIBE MODEL"
    SHOW = "SHOW MODELS"
    SHOW_HIERARCHIES = "SHOW HIERARCHIES"
    GENERALIZE = "GENERALIZE DATA"  # read as FIND CHARACTERISTIC RULES


ON_THE_RESULT = (Clause.SUCH_THAT, Clause.ANALYZE, Clause.TOP, Clause.ORDER_BY)  # their SQL reads the result's columns


@dataclass(frozen=True)
class Word:
    text: str
    position: int


@dataclass(frozen=True)
class ModelName:
    name: str
    database: str | None
    position: int


@dataclass(frozen=True)
class Expression:
    """A piece of the user's SQL."""

    sql: str  # for DuckDB: marked with its place in the script, and with nested FINDs replaced by their names
    text: str  # as typed
    position: int
    alias: str | None = None  # given by a final AS, which is part of `sql`
    names: tuple[str, ...] = ()  # its bare and quoted words, any of which may be a column
    has_star: bool = False  # it is *, t.* or COLUMNS(…), and so may be several columns
    unaliased: str = ""  # for a member of a list, `sql` without its alias
    call: "tuple[str, Expression] | None" = None  # under ANALYZE: the aggregate function that it is, and its argument


class Interval(NamedTuple):
    """As DuckDB keeps one: a month has no fixed number of days, nor a day of hours."""

    months: int
    days: int
    microseconds: int

    @property
    def sql(self) -> str:
        return f"INTERVAL '{self.months} months {self.days} days {self.microseconds} microseconds'"


@dataclass(frozen=True)
class Value:
    """A setting's value: a literal, a bare word, or what a parameter holds."""

    value: Fraction | str | bool | Interval
    text: str
    position: int
    is_percentage: bool = False


@dataclass(frozen=True)
class Nested:
    """A FIND inside SQL, which refers to its result as `name`."""

    name: str
    find: "Find"
    scopes: tuple[str, ...]  # the WITH clauses around it, outermost first


@dataclass(frozen=True)
class ItemMeasure:
    """Such as lowest(median(price), consequent), which SQL refers to as `name`."""

    name: str
    function: str  # total, average, lowest or highest: over the items of a set
    aggregate: str | None  # over the rows of an item
    value: Expression
    side: Word | None


@dataclass
class Find:
    """A FIND, or a statement of another verb. The rows of APPLY and EVALUATE MODEL are their FROM clause."""

    text: str
    position: int
    knowledge: tuple[Word, ...]
    verb: Verb = Verb.FIND
    model: ModelName | None = None
    clauses: dict[Clause, int] = field(default_factory=dict)  # where each was given
    expressions: dict[Clause, tuple[Expression, ...]] = field(default_factory=dict)
    words: dict[Clause, Word] = field(default_factory=dict)
    settings: list[tuple[Word, Value]] = field(default_factory=list)
    tables: str = ""  # the SQL of FROM, up to any WHERE or GROUP BY
    grouping: tuple[Expression, ...] = ()  # of its GROUP BY
    top: Value | None = None
    is_charted: bool = False  # the word of DISPLAY AS is followed by `chart`
    top_order: str | None = None  # ASC or DESC, if given
    pattern: tuple[tuple[Word, ...], ...] = ()  # the two sides of MATCHING
    classes: list[tuple[Word, Expression | None]] = field(default_factory=list)  # of a comparison, the target first
    hierarchies: list[tuple[ModelName, Word | None]] = field(default_factory=list)  # each with its attribute
    shifts: tuple[tuple[Word, int], ...] = ()  # the ROLL UPs (1) and DRILL DOWNs (-1) since it was first run
    item_measures: list[ItemMeasure] = field(default_factory=list)
    nested: list[Nested] = field(default_factory=list)

    def listed(self, clause: Clause) -> tuple[Expression, ...]:
        return self.expressions.get(clause, ())

    def sql(self, clause: Clause) -> str:
        return " ".join(expression.sql for expression in self.listed(clause))


@dataclass(frozen=True)
class Explain:
    find: Find


@dataclass(frozen=True)
class Help:
    topic: tuple[Word, ...]


@dataclass(frozen=True)
class Query:
    """Plain SQL, perhaps with FINDs inside."""

    sql: str  # like an Expression's
    text: str  # as typed
    position: int
    nested: tuple[Nested, ...]
    gives_rows: bool  # it is run for its rows, and not to change something
    is_deferred: bool  # it stores or describes its query, such as CREATE VIEW does, and so must not mine now


@dataclass(frozen=True)
class CreateModel:
    model: ModelName
    find: Find
    text: str  # the FIND, with the values of its parameters in their places
    replaces: bool
    if_absent: bool


@dataclass(frozen=True)
class RefreshModel:
    model: ModelName | None  # None for all of the current database


@dataclass(frozen=True)
class DropModel:
    model: ModelName
    if_exists: bool


class Span(NamedTuple):
    low: float
    high: float


class Member(NamedTuple):
    child: str | Span
    parent: str
    position: int


@dataclass(frozen=True)
class DefineHierarchy:
    """By the columns of a query, or by members."""

    name: ModelName
    text: str
    replaces: bool
    levels: tuple[str, ...] = ()
    query: str = ""
    members: tuple[Member, ...] = ()
    nested: tuple[Nested, ...] = ()


@dataclass(frozen=True)
class DropHierarchy:
    name: ModelName
    if_exists: bool


@dataclass(frozen=True)
class Roll:
    attributes: tuple[Word, ...]
    step: int  # 1 for ROLL UP and -1 for DRILL DOWN


Keeping = CreateModel | RefreshModel | DropModel
Defining = DefineHierarchy | DropHierarchy
Statement = Find | Explain | Help | Query | Keeping | Defining | Roll
Parameters = Mapping[str, object]  # by lower-case name or by number, without the $
