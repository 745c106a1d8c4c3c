"""The user's SQL as DuckDB gets it: with a name in place of each nested FIND and each parameter."""

from collections.abc import Callable

from dbmine.errors import StatementError
from dbmine.language.origins import marked
from dbmine.language.syntax import Find, Nested, Parameters
from dbmine.language.tokens import Kind, Tokens
from dbmine.language.values import parameter
from dbmine.language.verbs import FIND, FIRST_WORDS, verb_at

MAX_NESTING = 100  # brackets around a FIND
_INSIDE_A_QUERY = frozenset({"SELECT", "FROM", "UPDATE", "MERGE", "PIVOT", "UNPIVOT"})
_KNOWLEDGE_KEYWORDS = frozenset({"CHARACTERISTICS", "CUBE", "SAMPLE", "SEQUENCES", "SIMILAR"})  # SQL's words too
_BETWEEN_QUERIES = frozenset({"UNION", "EXCEPT", "INTERSECT"})

Scopes = tuple[str, ...]
Replacements = dict[int, tuple[int, str]]  # by the index of its first token: where a range ends, and its stand-in


class Splicer:
    def __init__(self, tokens: Tokens, parameters: Parameters, find: Callable[[int, int, Scopes], Find]) -> None:
        self.tokens = tokens
        self.parameters = parameters
        self.find = find  # reads the FIND in a range
        self.depth = 0
        self.stand_ins: Replacements = {}  # for the nested FINDs so far

    def sql(self, begin: int, end: int, scopes: Scopes, nested: list[Nested], found: Replacements) -> str:
        """A range of SQL for DuckDB. Each FIND in it is parsed, added to `nested` and replaced by its name."""
        if self.may_hold_find(begin, end):
            self.search(begin, end, scopes, nested, found, is_query=begin == 0)
        return self.spliced(begin, end, found)

    def may_hold_find(self, begin: int, end: int) -> bool:
        return any(token.word in FIRST_WORDS for token in self.tokens.all[begin:end])

    def search(
        self, begin: int, end: int, scopes: Scopes, nested: list[Nested], found: Replacements, is_query: bool = True
    ) -> None:
        """Look for FINDs in one pair of brackets. One may stand wherever a query can begin, and ends with them."""
        tokens = self.tokens
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise StatementError(f"Brackets nest more than {MAX_NESTING} deep.", tokens[begin].start)
        level = tokens.outside_brackets(begin, end)
        last_from = max((at for at in level if tokens[at].word == "FROM"), default=-1)
        with_at: int | None = None
        ctes: tuple[int, int] | None = None  # the range of those that are defined so far

        def visible() -> Scopes:
            return (*scopes, self.spliced(*ctes, found)) if ctes else scopes

        for at in level:
            word = tokens[at].word
            is_find = at < last_from and (
                tokens[at + 1].kind is Kind.NAME or tokens[at + 1].word in _KNOWLEDGE_KEYWORDS
            )
            if is_query and (is_find if word in FIND else word in FIRST_WORDS and verb_at(tokens, at)):
                if at not in self.stand_ins:  # some ranges, such as that of GROUP BY, are read twice
                    name = f"_dbmine_find_{tokens[at].start}_"
                    nested.append(Nested(name, self.find(at, end, visible()), visible()))
                    self.stand_ins[at] = (end, f"FROM {name}")
                found[at] = self.stand_ins[at]
                break
            if word in _INSIDE_A_QUERY or word in _BETWEEN_QUERIES:
                is_query, with_at = word in _BETWEEN_QUERIES, None
            elif word == "WITH" and is_query:
                with_at = at
            elif at in tokens.closer:
                if self.may_hold_find(at, tokens.closer[at]):
                    self.search(at + 1, tokens.closer[at], visible(), nested, found)
                if with_at is not None and tokens[at - 1].word in ("AS", "MATERIALIZED"):
                    ctes = (with_at, tokens.closer[at] + 1)
        self.depth -= 1

    def spliced(self, begin: int, end: int, found: Replacements) -> str:
        """The text of a range, with FINDs replaced and each parameter named, so that pieces can move and repeat."""
        pieces = []
        at = begin
        while at < end:
            token = self.tokens[at]
            if at not in found and token.kind is not Kind.PARAMETER:
                at += 1
                continue
            if begin < at:
                pieces.append(marked(self.tokens.source(begin, at), self.tokens[begin].start))
            if at in found:
                begin, replacement = found[at]
            else:
                if self.parameters or self.tokens[0].word != "PREPARE":
                    parameter(token, self.parameters)
                begin, replacement = at + 1, f"$p{token.word[1:]}"
            pieces.append(replacement)
            at = begin
        if begin < end:
            pieces.append(marked(self.tokens.source(begin, end), self.tokens[begin].start))
        return " ".join(pieces)
